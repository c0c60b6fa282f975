"""Verification: proofs that networks have no counterexample to a VNN-LIB property."""

import os
from collections.abc import Mapping
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from ._calls import Result, run
from ._kinds import Communicator, Path, Progress
from .options import VerifyOptions


class Verification(Result):
    """The answer to one query. For a list, the answers are under the key `instances`."""

    @property
    def verdict(self) -> str:
        """It is `unsat` if no counterexample exists, or else `sat`, `unknown` or `timed-out`."""
        return str(self["verdict"])

    @property
    def witness(self) -> NDArray[np.float64] | None:
        """The counterexample's inputs in the order of their declaration, if there is one."""
        return np.array(self["witness"]["point"]) if "witness" in self else None

    @property
    def digest(self) -> str:
        return str(self["digest"])


def verify(
    query: Path,
    network: Path | Mapping[str, Path] | None = None,
    *,
    comm: Communicator | None = None,
    progress: Progress | None = None,
    **options: Unpack[VerifyOptions],
) -> Verification:
    """Decides a VNN-LIB query on an ONNX file, or on several that a mapping names.

    The query may also be VNN-COMP's instances.csv. `tessera.options.VerifyOptions` lists the
    options.
    """
    files: list[Path] | Path | None
    if isinstance(network, Mapping):
        files = [f"{name}={os.fsdecode(path)}" for name, path in network.items()]
    else:
        files = network
    result = run("verify", query, comm=comm, progress=progress, network=files, **options)
    return Verification(result, result.text)
