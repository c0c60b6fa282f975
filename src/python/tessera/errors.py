"""What Tessera raises and warns of. The messages are the command's, in Python's names."""

from collections.abc import Mapping
from typing import Any


class Error(RuntimeError):
    """Any failure."""


class InputError(Error, ValueError):
    """Bad usage or input, for which the command's exit status is 2."""


class Stopped(Error):
    """A job ended early, at `max_time` or because another rank was interrupted."""

    result: Mapping[str, Any] | None = None
    """The best so far, if the job had begun."""


class Notice(UserWarning):
    """Something that was taken for granted."""
