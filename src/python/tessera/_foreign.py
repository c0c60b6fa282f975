"""Tables that numpy does not hold: Arrow's, such as polars', and arrays on a GPU."""

from typing import Any

import numpy as np

from ._kinds import Table

DLPACK_CUDA = 2


def is_arrow(table: Table) -> bool:
    """pandas has Arrow's interface too, but would need pyarrow and a copy for it."""
    is_table = len(getattr(table, "shape", ())) == 2
    return is_table and hasattr(table, "__arrow_c_stream__") and not hasattr(table, "iloc")


def is_lazy(table: Table) -> bool:
    return any(hasattr(type(table), name) for name in ("collect", "read_all"))


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == DLPACK_CUDA


def without_gradients(array: Any) -> Any:
    """PyTorch shares a tensor only if it is not recording operations on it."""
    return array.detach() if hasattr(array, "detach") else array


def on_host(array: Any) -> Any:
    """Labels and weights are few beside the features, so those on a GPU are copied."""
    if not is_on_gpu(array):
        return array
    plain = without_gradients(array)
    return np.asarray(plain.cpu() if hasattr(plain, "cpu") else plain.get())
