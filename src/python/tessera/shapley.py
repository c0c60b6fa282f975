"""Exact SHAP values of trees, whichever library trained them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._calls import file_of, predictor_of
from ._kinds import Input, Table
from ._messages import Wording
from ._rows import rows_of


def explained(predictor: _core.Predictor, rows: _core.Rows) -> NDArray[np.float64]:
    """By row, then by output if there are several, and then by column."""
    with Wording("predict") as wording:
        outputs, values = predictor.shap_values(rows, wording.notify)
    return np.reshape(values, (-1, outputs, values.shape[1]) if outputs > 1 else values.shape)


def shap_values(
    model: Input,
    X: Table,
    *,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    threads: int | None = None,
) -> NDArray[np.float64]:
    """For each row, the SHAP value of each column of X and then the base value.

    These add up to the model's raw output. With several outputs, the shape is (rows, classes,
    columns + 1), as in XGBoost's `pred_contribs`. The model is a tree, a forest or boosted trees:
    a path, one of Tessera's estimators, or one of XGBoost, LightGBM or scikit-learn.
    """
    predictor = predictor_of(file_of(model), {"device": device, "threads": threads})
    return explained(predictor, rows_of(X))
