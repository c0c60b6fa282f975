"""Global optimisation: proved bounds on a minimum or a maximum."""

import math
from typing import Unpack

from ._calls import Result, run
from ._kinds import Communicator, Input, Progress
from .options import OptimizeOptions


class Optimum(Result):
    """Proved bounds on an optimum, and a point that attains the inner one."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The optimum lies between these. Without a feasible point, both are infinite."""
        if self["ending"] == "infeasible":
            worst = math.inf if self["sense"] == "minimum" else -math.inf
            return worst, worst
        lower, upper = self["optimum"]["lower"], self["optimum"]["upper"]
        return -math.inf if lower is None else lower, math.inf if upper is None else upper

    @property
    def point(self) -> dict[str, float | str] | None:
        """Each input's value by its name, or None if no feasible point has been found."""
        if self["point"] is None:
            return None
        return dict(zip(self["names"], self["point"], strict=True))

    @property
    def digest(self) -> str:
        return str(self["digest"])


def optimize(
    problem: Input = None,
    *,
    comm: Communicator | None = None,
    progress: Progress | None = None,
    **options: Unpack[OptimizeOptions],
) -> Optimum:
    """Encloses the global minimum or maximum of a Minibex objective, or of a model's output.

    Without a problem, `minimize` or `maximize` is the formula. `tessera.options.OptimizeOptions`
    lists the options.
    """
    result = run("optimize", comm=comm, progress=progress, problem=problem, **options)
    return Optimum(result, result.text)
