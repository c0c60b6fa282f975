"""Arrays, sparse matrices and data frames as rows for the engines, which read them in place."""

from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_array

from . import _core
from ._foreign import is_arrow, is_lazy, is_on_gpu, on_host, without_gradients
from ._kinds import Table
from .errors import InputError

# A model's column: its categories, or None if it holds numbers.
Kind = list[str] | None

EXACT_WHOLE_NUMBERS = 2**53
FEW_CLASSES = 20
TRUTHS = ["False", "True"]
MICROSECONDS_A_DAY = 86_400_000_000


class Cells(NamedTuple):
    """A column's numbers; or its texts, and each row's place among them."""

    values: NDArray[Any]
    texts: list[str] | None = None
    type: _core.ColumnType = _core.ColumnType.as_given


def is_frame(table: Table) -> bool:
    return hasattr(table, "iloc") and table.ndim == 2


def checked(table: Table, *, holds_text: bool = False) -> Table:
    """A pandas frame as it is, and anything else as an array or a CSR matrix."""
    if is_frame(table):
        return table
    if is_lazy(table):
        raise InputError(
            f"a {type(table).__name__} does not hold its rows; give its collect() or read_all()"
        )
    table = on_host(table)
    if np.ma.is_masked(table):
        table = np.where(table.mask, None if holds_text else np.nan, table.data)
    if isinstance(table, list | tuple):
        # Among text, numpy would spell numbers its own way; and beside None, not read them.
        array = np.asarray(table)
        table = np.array(table, object) if holds_text and array.dtype.kind in "SU" else array
    return check_array(
        table,
        accept_sparse="csr",
        dtype=None if holds_text else "numeric",
        ensure_all_finite=False,
    )


def _is_pyarrow(table: Table) -> bool:
    return is_arrow(table) and hasattr(type(table), "column_names")


def names_of(table: Table) -> list[str]:
    """Only strings count as columns' names, as in scikit-learn."""
    if is_lazy(table):
        return []
    names = list(getattr(table, "column_names" if _is_pyarrow(table) else "columns", []))
    return names if all(isinstance(name, str) for name in names) else []


def readable(numbers: ArrayLike) -> NDArray[Any]:
    """The array itself, unless its type or its place in memory is one that C++ cannot read."""
    array = np.asarray(numbers)
    is_plain = array.dtype.kind in "biu" or array.dtype.char in "fd"
    return np.require(array, array.dtype.newbyteorder("=") if is_plain else np.float64, "A")


def word_of(value: object) -> str:
    """An integer is spelt alike whatever its type, as the engines spell it."""
    if isinstance(value, float | np.floating):
        return repr(float(value) + 0.0).removesuffix(".0")
    return value.decode() if isinstance(value, bytes) else str(value)


def _spelt(values: Iterable[object]) -> list[str]:
    return [word_of(value) for value in values]


def _cells_of_moments(series: Any) -> Cells:
    """Dates count days, in UTC if they have a zone, and durations count seconds."""
    is_date = series.dtype.kind == "M"
    if is_date and series.dt.tz is not None:
        series = series.dt.tz_convert(None)
    moments = series.to_numpy(f"{series.dtype.kind}8[us]")
    ticks = np.where(np.isnat(moments), np.nan, moments.view(np.int64))
    if not is_date:
        return Cells(ticks / 1e6, None, _core.ColumnType.time)
    has_clock = (ticks % MICROSECONDS_A_DAY > 0).any()
    kind = _core.ColumnType.timestamp if has_clock else _core.ColumnType.date
    return Cells(ticks / MICROSECONDS_A_DAY, None, kind)


def _cells_of_series(series: Any, wants_numbers: bool) -> Cells:
    kind = series.dtype.kind
    if kind in "iuf":
        is_plain = isinstance(series.dtype, np.dtype)
        numbers = readable(series if is_plain else series.to_numpy(float, na_value=np.nan))
        if is_plain or kind == "f" or not (abs(numbers) >= EXACT_WHOLE_NUMBERS).any():
            return Cells(numbers)
        places, values = series.factorize()
        return Cells(places, _spelt(values), _core.ColumnType.inferred)
    inferred = series.infer_objects() if series.dtype == object else series
    if inferred.dtype.kind in "mM":
        return _cells_of_moments(inferred)
    if inferred.dtype.kind == "c":
        raise InputError(
            f"the column {series.name!r} holds {series.dtype}; make it real numbers or text"
        )
    places, values = series.factorize()
    # Unless a model has them as numbers, True and False are words, as in the frame's CSV file.
    are_truths = any(isinstance(value, bool | np.bool_) for value in values)
    is_category = series.dtype.name == "category" or are_truths
    if (wants_numbers or not is_category) and all(
        isinstance(value, Number | np.bool_) for value in values
    ):
        return Cells(np.array([*values, np.nan], float)[places])
    typing = _core.ColumnType.as_given if is_category else _core.ColumnType.inferred
    return Cells(places, _spelt(values), typing)


def _is_missing(cell: object) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or cell != cell or cell == ""


def _cells_of_text(column: NDArray[Any]) -> Cells:
    known: dict[str, int] = {}
    places = [
        -1 if _is_missing(cell) else known.setdefault(word_of(cell), len(known))
        for cell in column.tolist()
    ]
    return Cells(np.array(places), list(known))


def _holds_truths(kind: Kind) -> bool:
    return kind is not None and set(kind) <= set(TRUTHS)


def _cells(table: Table, place: int, holds_text: bool, like: Sequence[Kind]) -> Cells:
    if is_frame(table):
        cells = _cells_of_series(table.iloc[:, place], bool(like) and not like[place])
    elif holds_text and table.dtype.kind in "bOSU":
        cells = _cells_of_text(table[:, place])
    else:
        cells = Cells(readable(table[:, place]))
    return _as_model_has(cells, place, like)


def _as_model_has(cells: Cells, place: int, like: Sequence[Kind]) -> Cells:
    if like and cells.texts is None and _holds_truths(like[place]):
        if np.isin(cells.values[~np.isnan(cells.values)], (0, 1)).all():
            return Cells(cells.values, TRUTHS)
    return cells


def _rows_of_arrow(table: Table, like: Sequence[Kind]) -> _core.Rows:
    rows = _core.Rows(table.shape[0])
    like = like if len(like) == table.shape[1] else ()
    columns = _core.arrow_columns(table.__arrow_c_stream__())
    for place, (name, values, texts, kind) in enumerate(columns):
        cells = _as_model_has(Cells(values, texts, kind), place, like)
        if like and not like[place] and cells.texts == TRUTHS:
            cells = Cells(np.where(cells.values < 0, np.nan, cells.values))
        rows.add_column(cells.values, name, cells.texts, cells.type)
    return rows


def rows_of(table: Table, *, holds_text: bool = False, like: Sequence[Kind] = ()) -> _core.Rows:
    """With `like`, numbers and truth values are given as a model with those columns has them."""
    if is_arrow(table):
        return _rows_of_arrow(table, like)
    if is_on_gpu(table) and table.ndim == 2 and not any(map(_holds_truths, like)):
        rows = _core.Rows(table.shape[0])
        rows.add_gpu_matrix(without_gradients(table))
        return rows
    names = names_of(table)
    table = checked(table, holds_text=holds_text)
    rows = _core.Rows(table.shape[0])
    like = like if len(like) == table.shape[1] else ()
    if sparse.issparse(table):
        if not table.has_canonical_format:
            table = table.copy()
            table.sum_duplicates()
        rows.set_sparse(table.shape[1], table.indptr, table.indices, readable(table.data))
    elif is_frame(table) or holds_text or any(map(_holds_truths, like)):
        for place in range(table.shape[1]):
            cells = _cells(table, place, holds_text, like)
            rows.add_column(cells.values, names[place] if names else "", cells.texts, cells.type)
    else:
        rows.add_matrix(readable(table), names)
    return rows


def rows_of_names(names: Iterable[object]) -> _core.Rows:
    texts = _spelt(names)
    rows = _core.Rows(len(texts))
    rows.add_column(np.arange(len(texts)), "", texts, _core.ColumnType.as_given)
    return rows


def counted_from_one(columns: Any) -> Any:
    """Places from 0, or a mask, as the command's numbers of columns. Names stay as they are."""
    if columns is None or isinstance(columns, str):
        return columns
    if np.asarray(columns).dtype == bool:
        columns = np.flatnonzero(columns)
    listed = np.atleast_1d(np.array(columns, object))
    return [one if isinstance(one, str) else one + 1 for one in listed]


def are_numbers(labels: NDArray[Any]) -> bool:
    """Whether doubles hold them. Any others go by their text."""
    if labels.dtype.kind in "iu" and labels.size > 0:
        return max(-int(labels.min()), int(labels.max())) <= EXACT_WHOLE_NUMBERS
    return labels.dtype.kind == "f"


def few_values(labels: NDArray[Any]) -> NDArray[Any] | None:
    """In order, if they are a few numbers. That is much quicker to find than by sorting."""
    places = _core.first_places(readable(labels), FEW_CLASSES) if are_numbers(labels) else None
    return None if places is None else np.sort(labels[places])


def add_labels(
    rows: _core.Rows, labels: ArrayLike, name: object, classes: NDArray[Any] | None = None
) -> None:
    """`classes`, in order, are all that there are, if these rows may lack some."""
    values = np.asarray(labels)
    title = name if isinstance(name, str) else ""
    if classes is not None and not np.isin(values, classes).all():
        strange = np.setdiff1d(values, classes)
        raise InputError(f"the labels {strange[:5].tolist()} are not among the classes")
    if are_numbers(values if classes is None else classes):
        declared = [] if classes is None else classes.astype(float).tolist()
        rows.set_labels(readable(values), title, None, declared)
    else:
        known = np.unique(values) if classes is None else classes
        declared = [] if classes is None else list(range(len(known)))
        rows.set_labels(np.searchsorted(known, values), title, _spelt(known), declared)


def labels_from(names: list[str]) -> NDArray[Any]:
    """A model's classes, as the values that pandas would read from a CSV file."""
    if set(names) <= set(TRUTHS):
        return np.array([name == "True" for name in names])
    for kind in (int, float):
        try:
            numbers = np.array([kind(name) for name in names])
        except ValueError:
            continue
        if [str(number).removesuffix(".0") for number in numbers] == names:
            return numbers
    return np.array(names, dtype=object)


def places_in(classes: NDArray[Any], names: list[str]) -> NDArray[np.intp]:
    """Where each of a model's classes stands among those of the labels."""
    if are_numbers(classes):
        return np.searchsorted(classes.astype(float), [float(name) for name in names])
    places = {name: place for place, name in enumerate(_spelt(classes))}
    return np.array([places[name] for name in names])
