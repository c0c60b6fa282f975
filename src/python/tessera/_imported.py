"""Fitted estimators of XGBoost, LightGBM and scikit-learn, as a file that the engine imports."""

import json
from typing import Any

import numpy as np
from sklearn import dummy, ensemble, tree
from sklearn.utils.validation import check_is_fitted

from . import _core
from .errors import InputError

FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
SINGLE = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)


def _library_of(model: object) -> str | None:
    """A subclass of the user's own counts as its library's."""
    modules = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((name for name in ("xgboost", "lightgbm") if name in modules), None)


def is_importable(model: object) -> bool:
    is_model = hasattr(model, "predict") and _library_of(model) is not None
    return is_model or isinstance(model, (*FORESTS, *BOOSTED, *HISTOGRAM, *SINGLE))


def _refusal(model: object, what: str) -> InputError:
    name = type(model).__name__
    return InputError(f"this {name} has {what}, which Tessera cannot represent exactly")


def _xgboost(model: Any) -> dict[str, Any]:
    """An estimator predicts with the rounds up to the best, and a Booster with all."""
    is_estimator = hasattr(model, "get_booster")
    if is_estimator and not np.isnan(model.missing):
        raise _refusal(model, f"missing={model.missing} in place of NaN")
    whole = json.loads((model.get_booster() if is_estimator else model).save_raw("json"))
    whole["learner"]["attributes"].pop("scikit_learn", None)
    if is_estimator:
        task = "classifier" if hasattr(model, "classes_") else "regressor"
        whole["learner"]["attributes"]["scikit_learn"] = task
    return {"xgboost": whole}


def _nodes(fitted: Any, output: int = 0, rate: float = 1) -> dict[str, Any]:
    own = fitted.tree_
    weights = own.weighted_n_node_samples
    loss = own.impurity * weights
    is_classifier = hasattr(fitted, "classes_")
    return {
        "output": output,
        "left": own.children_left,
        "right": own.children_right,
        "column": own.feature,
        "threshold": own.threshold,
        "missing_left": own.missing_go_to_left.astype(bool),
        "gain": np.maximum(loss - loss[own.children_left] - loss[own.children_right], 0),
        "rows": own.n_node_samples,
        "value": own.value[:, 0, 0] * rate,
        "weights": (own.value[:, 0] if is_classifier else 1) * weights[:, None],
    }


def _loss_of(model: Any) -> str:
    classes = len(getattr(model, "classes_", ()))
    return "squared" if classes == 0 else "logistic" if classes == 2 else "softmax"


def _bases_of(model: Any, start: Any) -> Any:
    return [0, start[0]] if _loss_of(model) == "logistic" else start


def _boosted(model: Any) -> dict[str, Any]:
    if not isinstance(model.init_, str | dummy.DummyClassifier | dummy.DummyRegressor):
        raise _refusal(model, "an init estimator that is no constant")
    scale = 2 if model.loss == "exponential" else 1
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    trees = [
        _nodes(one, output, scale * model.learning_rate)
        for stage in model.estimators_
        for output, one in enumerate(stage)
    ]
    return {"loss": _loss_of(model), "bases": _bases_of(model, scale * start), "trees": trees}


def _histogram_nodes(predictor: Any, output: int, order: Any, sizes: Any) -> dict[str, Any]:
    """An unknown category goes with the missing ones, so those on the other side are listed."""
    nodes = predictor.nodes
    columns = order[nodes["feature_idx"]]
    missing_left = nodes["missing_go_to_left"].astype(bool)
    listed: list[Any] = [[] for _ in nodes]
    for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]):
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]]
        is_left = np.unpackbits(words.view(np.uint8), bitorder="little")[: sizes[columns[at]]]
        listed[at] = np.flatnonzero(is_left != missing_left[at])
    return {
        "output": output,
        "left": np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        "right": nodes["right"],
        "column": columns,
        "threshold": nodes["num_threshold"],
        "missing_left": missing_left,
        "gain": np.maximum(nodes["gain"], 0),
        "rows": nodes["count"],
        "value": nodes["value"],
        "weights": nodes["count"][:, None],
        "listed": listed,
        "listed_left": ~missing_left,
    }


def _histogram(model: Any) -> dict[str, Any]:
    """Its trees see the categorical columns first."""
    if model.loss in ("poisson", "gamma") or not isinstance(model.loss, str):
        raise _refusal(model, f"the loss {model.loss}, whose predictions are no sum of trees")
    categories: list[Any] = [None] * model.n_features_in_
    order = np.arange(len(categories))
    if model.is_categorical_ is not None:
        order = np.argsort(~model.is_categorical_, kind="stable")
        encoder = model._preprocessor.named_transformers_["encoder"]
        for column, known in zip(order, encoder.categories_, strict=False):
            categories[column] = [one for one in known.tolist() if one == one and one is not None]
    sizes = [len(own or ()) for own in categories]
    return {
        "loss": _loss_of(model),
        "bases": _bases_of(model, model._baseline_prediction[0]),
        "categories": categories,
        "floats": False,
        "trees": [
            _histogram_nodes(one, output, order, sizes)
            for stage in model._predictors
            for output, one in enumerate(stage)
        ],
    }


def _scikit_learn(model: Any) -> dict[str, Any]:
    if getattr(model, "n_outputs_", 1) > 1:
        raise _refusal(model, "several targets")
    usual = {
        "names": getattr(model, "feature_names_in_", []),
        "categories": [None] * model.n_features_in_,
        "loss": "none",
        "bases": [],
        "single": isinstance(model, SINGLE),
        "floats": True,
    }
    if isinstance(model, HISTOGRAM):
        return usual | _histogram(model)
    if isinstance(model, BOOSTED):
        return usual | _boosted(model)
    return usual | {"trees": [_nodes(one) for one in getattr(model, "estimators_", [model])]}


def imported(model: Any) -> _core.File:
    library = _library_of(model)
    if hasattr(model, "fit"):
        check_is_fitted(model)
    if library == "xgboost":
        described = _xgboost(model)
    elif library == "lightgbm":
        described = {"lightgbm": getattr(model, "booster_", model).model_to_string()}
    else:
        described = _scikit_learn(model)
    described |= {"tessera_estimator": 1, "classes": getattr(model, "classes_", [])}
    described["has_task"] = hasattr(model, "fit")
    text = json.dumps(described, default=lambda array: array.tolist())
    return _core.File.of(text.encode(), f"{type(model).__name__}.json")
