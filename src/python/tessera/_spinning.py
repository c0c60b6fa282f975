"""Loads the engines with OpenMP threads that spin as briefly as the command's.

The runtime reads the variable once, when it is loaded. src/cli/spinning.cpp has the reason.
"""

import importlib
import os

_is_chosen = "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ
if not _is_chosen:
    os.environ["GOMP_SPINCOUNT"] = "30000"
try:
    importlib.import_module("._core", __package__)
finally:
    if not _is_chosen:
        del os.environ["GOMP_SPINCOUNT"]
