"""The parameters that have scikit-learn's names and types, to and from the command's options."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from ._foreign import on_host
from ._rows import readable, word_of
from .errors import InputError

# By option. The last two are arguments of `fit`.
RENAMED = {
    "seed": "random_state",
    "class-weights": "class_weight",
    "weights": "sample_weight",
    "validation-file": "validation_data",
}


def seed_of(random_state: object) -> object:
    """A RandomState gives a new seed for each fit. None stands for the command's default."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(np.iinfo(np.int32).max))
    return random_state


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[np.float64] | None:
    """A single number is the weight of every row."""
    if sample_weight is None:
        return None
    given = on_host(sample_weight)
    weights = check_array(
        np.full(rows, given) if np.isscalar(given) else given,
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, and X has {rows} rows")
    if weights.min() < 0:
        raise InputError(f"sample_weight has the negative weight {weights.min()}")
    if weights.max() == 0:
        raise InputError("sample_weight is zero for every row, so there is nothing to learn from")
    # The engines count in small fractions of the heaviest weight, which must not underflow.
    return readable(weights / weights.max() if weights.max() < 1e-200 else weights)


def _weights_by_class(class_weight: Mapping[Any, Any], classes: list[Any]) -> dict[Any, float]:
    """As in scikit-learn, a label that y lacks is an error only if some class has no weight."""
    strange = [label for label in class_weight if label not in classes]
    if strange and any(label not in class_weight for label in classes):
        raise InputError(f"class_weight has {strange[:5]}, and the classes are {classes[:20]}")
    weights = {label: class_weight[label] for label in classes if label in class_weight}
    for label, weight in weights.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise InputError(
                f"class_weight must be a number from 0 up for each class, not {weight!r} for "
                f"{label!r}"
            )
    return {label: float(weight) for label, weight in weights.items()}


def split_class_weight(
    class_weight: object,
    classes: NDArray[Any],
    labels: NDArray[Any],
    weights: NDArray[np.float64] | None,
) -> tuple[str | None, NDArray[np.float64] | None]:
    """Gives the text of --class-weights, and the rows' weights with the rest of it.

    The option takes no weight of 0, and its syntax cannot spell every name.
    """
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight, weights
    if not isinstance(class_weight, Mapping):
        raise InputError(
            f"class_weight must be 'balanced', a dict by label or None, not {class_weight!r}"
        )
    entries = []
    for label, weight in _weights_by_class(class_weight, classes.tolist()).items():
        name = word_of(label)
        if weight > 0 and name == name.strip() and not re.search("=.*,", name, re.DOTALL):
            entries.append(f"{name}={weight!r}")
        else:
            weights = np.where(labels == label, weight, 1.0) * (1 if weights is None else weights)
    return ",".join(entries) or None, weights


def class_weight_from(recorded: Any, classes: NDArray[Any] | None) -> Any:
    """The value of --class-weights as `class_weight`, whose keys are labels and not their texts."""
    if isinstance(recorded, str) and recorded != "balanced":
        entries = [one.rpartition("=") for one in re.findall(r"([^=]*=[^,]*),?", recorded)]
        recorded = {name.strip(): float(weight) for name, _, weight in entries}
    if not isinstance(recorded, Mapping) or classes is None:
        return recorded
    labels = {word_of(label): label for label in classes.tolist()}
    return {labels.get(word_of(key), key): weight for key, weight in recorded.items()}
