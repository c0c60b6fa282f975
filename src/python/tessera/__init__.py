"""Tessera trains models that people can read, and proves where they take given values.

Everything here runs the code of the `tessera` command, with its options, digests and files.
"""

import os

from . import _spinning  # noqa: F401, I001 (first, as it loads the engines)
from . import _core, _loading
from ._calls import Result, run
from ._loading import load, report, save
from .art import FuzzyART, FuzzyARTMAP
from .errors import Error, InputError, Notice, Stopped
from .memories import CliqueMemory, HopfieldMemory, Recalled
from .mlp import MLPClassifier, MLPRegressor
from .optimization import Optimum, optimize
from .proofs import Paving, Validity, compare, invert, validity
from .shapley import shap_values
from .trees import (
    BoostClassifier,
    BoostRegressor,
    ForestClassifier,
    ForestRegressor,
    TreeClassifier,
    TreeRegressor,
)
from .tsetlin import TsetlinClassifier, TsetlinRegressor
from .verification import Verification, verify

__version__ = _core.version()
__all__ = [
    "BoostClassifier",
    "BoostRegressor",
    "CliqueMemory",
    "Error",
    "ForestClassifier",
    "ForestRegressor",
    "FuzzyART",
    "FuzzyARTMAP",
    "HopfieldMemory",
    "InputError",
    "MLPClassifier",
    "MLPRegressor",
    "Notice",
    "Optimum",
    "Paving",
    "Recalled",
    "Result",
    "Stopped",
    "TreeClassifier",
    "TreeRegressor",
    "TsetlinClassifier",
    "TsetlinRegressor",
    "Validity",
    "Verification",
    "compare",
    "invert",
    "load",
    "optimize",
    "report",
    "run",
    "save",
    "shap_values",
    "validity",
    "verify",
]

globals().update({one.__name__: one for kinds in _loading.PLAIN.values() for one in kinds})

# A forked child would wait for ever for its parent's OpenMP threads.
os.register_at_fork(before=_core.end_threads)
