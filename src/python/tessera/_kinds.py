"""The kinds of value that calls take."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
# As it would be typed; or a number, a list, pairs for ranges, or any of those by name.
Setting: TypeAlias = str | float | Sequence[Any] | Mapping[Any, Any]
# An array, a sparse matrix or a data frame. Their libraries share no type.
Table: TypeAlias = Any
# A path, a table, or a model, a memory or a paving.
Input: TypeAlias = Any
# Is given the share that is done, and a line about it.
Progress: TypeAlias = Callable[[float, str], object]


class Communicator(Protocol):
    """One of mpi4py's."""

    def py2f(self) -> int: ...
    def allgather(self, sendobj: Any) -> list[Any]: ...
