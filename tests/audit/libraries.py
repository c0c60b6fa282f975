"""Small tables, and the other libraries' models on them, as those libraries see them."""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, tree

PLANS = ["basic", "gold", "plus", "trial"]


def table(rows=600, seed=0, missing=True):
    """Two integers, a number with few values and a category, with a label of each kind."""
    draw = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": draw.integers(0, 8, rows),
            "kids": draw.integers(0, 4, rows),
            "net pay": draw.choice(np.arange(6) * 0.3 + 0.1, rows),
            "plan": pd.Categorical(draw.choice(PLANS, rows), PLANS),
        }
    )
    value = (
        np.sin(X.age)
        + X["net pay"] * (X.plan == "gold")
        - 0.3 * X.kids * (X.plan != "plus")
        + draw.normal(0, 0.3, rows)
    ).to_numpy()
    if missing:
        X.loc[(draw.random(rows) < 0.2) & (value > 0), "net pay"] = np.nan
    return X, {"number": value, "binary": 1 * (value > 0), "three": np.digitize(value, [-0.5, 0.4])}


def estimator(name, task, trees=8, depth=3, **more):
    is_number = task == "number"
    kinds = {
        "xgboost": (
            xgboost.XGBClassifier,
            xgboost.XGBRegressor,
            {"n_estimators": trees, "enable_categorical": True, "n_jobs": 1},
        ),
        "lightgbm": (
            lightgbm.LGBMClassifier,
            lightgbm.LGBMRegressor,
            {
                "n_estimators": trees,
                "verbose": -1,
                "min_data_per_group": 5,
                "n_jobs": 1,
                "learning_rate": 0.3,
            },
        ),
        "histogram": (
            ensemble.HistGradientBoostingClassifier,
            ensemble.HistGradientBoostingRegressor,
            {"max_iter": trees, "learning_rate": 0.3},
        ),
        "boosting": (
            ensemble.GradientBoostingClassifier,
            ensemble.GradientBoostingRegressor,
            {"n_estimators": trees, "learning_rate": 0.3},
        ),
        "forest": (
            ensemble.RandomForestClassifier,
            ensemble.RandomForestRegressor,
            {"n_estimators": trees},
        ),
        "extra": (
            ensemble.ExtraTreesClassifier,
            ensemble.ExtraTreesRegressor,
            {"n_estimators": trees},
        ),
        "tree": (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, {}),
    }
    *classes, options = kinds[name]
    return classes[is_number](max_depth=depth, random_state=0, **(options | more))


def fitted(name, task, **more):
    """scikit-learn's older models take no categories, and one of them no missing values."""
    X, labels = table(missing=name != "boosting")
    if name not in ("xgboost", "lightgbm", "histogram"):
        X = X.drop(columns="plan")
    return estimator(name, task, **more).fit(X, labels[task]), X


def like(X, rows):
    """A counterexample's rows as a frame with X's columns and categories."""
    frame = pd.DataFrame([list(row.values()) for row in rows], columns=X.columns)
    return frame.astype({name: X[name].dtype if name == "plan" else float for name in X})


def grid(X, numbers, missing=()):
    """Every combination of the integers, the categories and these values of the other number."""
    values = {"age": range(8), "kids": range(4), "net pay": numbers, "plan": PLANS}
    axes = [[*values[name], *([np.nan] if name in missing else [])] for name in X]
    rows = [dict(zip(X, row, strict=True)) for row in itertools.product(*axes)]
    return like(X, rows), [len(axis) for axis in axes]


def raw_score(model, X):
    """What --increasing and --margin are about, for the last class."""
    if not hasattr(model, "classes_"):
        return model.predict(X)
    if isinstance(model, xgboost.XGBModel):
        scores = model.predict(X, output_margin=True)
    elif isinstance(model, lightgbm.LGBMModel):
        scores = model.predict(X, raw_score=True)
    else:
        scores = getattr(model, "decision_function", model.predict_proba)(X)
    return scores.reshape(len(X), -1)[:, -1]
