"""Boosting, forests and their predictions beside XGBoost and LightGBM, from arrays and from files.

Each program takes all the rows in each round, has 255 bins and grows 100 rounds. A peer is timed
with each of its faster settings, and the best is shown. Run as a program, this times one peer's
whole job from a file, or with the names of some parts, prints just those.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import boost_tables
import h5py
import numpy as np
from figures import Figure, duration, print_table, repeated, timed
from programs import CORES, command, tessera_on

SHAPES = [(100_000, 50, 2, 8), (1_000_000, 50, 2, 8), (10_000_000, 28, 2, 8),
          (400_000, 2000, 2, 6), (500_000, 54, 7, 8)]
SCORED_ROWS = 100_000


def fit_tessera(table, labels, device, depth):
    import tessera

    kind = tessera.BoostRegressor if labels.max() > 100 else tessera.BoostClassifier
    return kind(max_depth=depth, row_share=1, device=device).fit(table, labels)


def fit_xgboost(table, labels, device, depth, classes=2):
    import xgboost

    settings = {"max_depth": depth, "max_bin": 255, "eta": 0.1, "min_child_weight": 4,
                "device": device, "nthread": CORES, "objective": "binary:logistic"}
    if classes > 2:
        settings |= {"objective": "multi:softprob", "num_class": classes}
    if device == "cuda":  # It bins rows on the host up to ten times more slowly.
        import cupy

        table, labels = cupy.asarray(table), cupy.asarray(labels)
    return xgboost.train(settings, xgboost.QuantileDMatrix(table, labels, max_bin=255), 100)


def fit_lightgbm(table, labels, depth, by_columns, **changes):
    import lightgbm

    settings = {"max_depth": depth, "num_leaves": 2**depth, "min_data_in_leaf": 20, "lambda_l2": 1,
                "objective": "l2" if labels.max() > 100 else "binary", "num_threads": CORES,
                "force_col_wise" if by_columns else "force_row_wise": True, "verbose": -1} | changes
    return lightgbm.train(settings, lightgbm.Dataset(table, labels), settings.pop("rounds", 100))


def xgboost_predicts(model, table, device):
    if device == "cpu":
        return model.inplace_predict(table)
    import cupy

    return model.inplace_predict(cupy.asarray(table)).get()


def quality(predicted, labels):
    if labels.max() > 100:
        return f"RMSE {np.sqrt(np.mean((predicted - labels) ** 2)):,.0f}"
    classes = predicted.argmax(1) if predicted.ndim > 1 else predicted.round()
    return f"{np.mean(classes == labels):.2%} right"


def fitted(work, program, fit, predict, held_out, most=5, patience=6):
    made = []
    seconds = repeated(lambda: timed(lambda: made.append(fit())), most, patience)
    result = quality(predict(made[-1], held_out[0]), held_out[1])
    if hasattr(made[-1], "result_"):
        phases = made[-1].result_["seconds"]
        result += "".join(f"; {name} {duration(phases[name])}" for name in ("read", "bin", "grow"))
    return Figure(work, program, seconds, result)


def split(table, labels, held_out):
    return table[:-held_out], labels[:-held_out], (table[-held_out:], labels[-held_out:])


def best_lightgbm(work, table, labels, depth, held_out, **limits):
    return min((fitted(work, "LightGBM", lambda way=way: fit_lightgbm(table, labels, depth, way),
                       lambda model, rows: model.predict(rows), held_out, **limits)
                for way in (False, True)), key=lambda figure: figure.median)


def from_arrays(device, rows, columns, classes, depth):
    work = f"Boosting, {rows:,} × {columns:,}, {classes} classes, {device}"
    table, labels, held_out = split(*boost_tables.generated(rows + SCORED_ROWS, columns, classes),
                                    SCORED_ROWS)
    yield fitted(work, tessera_on(device, CORES), lambda: fit_tessera(table, labels, device, depth),
                 lambda model, some: model.predict(some), held_out)
    yield fitted(work, "XGBoost", lambda: fit_xgboost(table, labels, device, depth, classes),
                 lambda model, some: xgboost_predicts(model, some, device), held_out, 3)
    if device == "cpu":
        yield best_lightgbm(work, table, labels, depth, held_out, most=3)


def warm_up(device):
    table, labels = boost_tables.generated(100_000, 50)
    fit_tessera(table, labels, device, 2)
    fit_xgboost(table, labels, device, 2)


def arrays(devices):
    for device in devices:
        warm_up(device)
        for shape in SHAPES if device == "cuda" else SHAPES[1:2]:
            yield from from_arrays(device, *shape)


def small(_):
    for make in (boost_tables.adult, boost_tables.ijcnn1, boost_tables.housing,
                 boost_tables.messages, boost_tables.documents):
        table, labels = make()
        order = np.random.default_rng(0).permutation(len(labels))
        rows = table.iloc[order] if hasattr(table, "iloc") else table[order]
        table, labels, held_out = split(rows, labels[order], len(labels) // 10)
        work = f"Boosting, {make.__name__}"
        yield fitted(work, tessera_on("cpu", CORES),
                     lambda table=table, labels=labels: fit_tessera(table, labels, "cpu", 6),
                     lambda model, some: model.predict(some), held_out, 9, 2)
        yield best_lightgbm(work, table, labels, 6, held_out, most=9, patience=2)


def predictions(devices):
    table, labels = boost_tables.generated(1_000_000, 50)
    few = table[:SCORED_ROWS], labels[:SCORED_ROWS]
    for device in devices:
        ours, theirs = fit_tessera(*few, device, 8), fit_xgboost(*few, device, 8)
        for rows in table[:SCORED_ROWS], table:
            work = f"Prediction, {len(rows):,} rows, {device}"
            for program, predict in (
                (tessera_on(device, CORES), ours.predict_proba),
                ("XGBoost", partial(xgboost_predicts, theirs, device=device)),
            ):
                predict(rows)
                yield Figure(work, program, repeated(
                    lambda predict=predict, rows=rows: timed(lambda: predict(rows)), 15, 2))


def whole(*words):
    return timed(lambda: subprocess.run(words, check=True, stdout=subprocess.DEVNULL))


def save_hdf5(path, table, labels):
    with h5py.File(path, "w") as file:
        file["X"], file["y"] = table, labels


def peers_job(path):
    """Prints the seconds from the file to the model, with CUDA's start but without the imports."""
    import cupy
    import pyarrow.parquet
    import xgboost  # noqa: F401

    start = time.perf_counter()
    if path.endswith(".h5"):
        with h5py.File(path) as file:
            table, labels = file["X"][:], file["y"][:]
    else:
        *columns, last = pyarrow.parquet.read_table(path).columns
        labels = last.to_numpy()
        table = cupy.empty((len(labels), len(columns)), np.float32)
        for place, column in enumerate(columns):
            chunks = [cupy.asarray(one.to_numpy()) for one in column.chunks]
            table[:, place] = cupy.concatenate(chunks)
    fit_xgboost(table, labels, "cuda", 8)
    print(time.perf_counter() - start)


def files(devices):
    import pyarrow.parquet

    if "cuda" not in devices:
        return
    table, labels = boost_tables.generated(10_000_000, 28)
    with tempfile.TemporaryDirectory() as folder:
        save_hdf5(f"{folder}/t.h5", table, labels)
        columns = {f"x{place}": column for place, column in enumerate(table.T)} | {"y": labels}
        pyarrow.parquet.write_table(pyarrow.table(columns), f"{folder}/t.parquet")
        for work, path in ("From HDF5", f"{folder}/t.h5"), ("From Parquet", f"{folder}/t.parquet"):
            words = command("tessera", "train", "boost", path, "--max-depth", 8, "--row-share", 1,
                            "--quiet", "-o", f"{folder}/model.h5")
            yield Figure(work, tessera_on("cuda"), repeated(lambda words=words: whole(*words)))
            job = [sys.executable, __file__, path]
            yield Figure(work, "XGBoost",
                         repeated(lambda job=job: float(subprocess.check_output(job)), 3))


def one_tree(_):
    work, (table, labels) = "One tree, from HDF5 or memory", boost_tables.generated(1_000_000, 50)
    with tempfile.TemporaryDirectory() as folder:
        save_hdf5(f"{folder}/t.h5", table, labels)
        words = command("tessera", "train", "tree", f"{folder}/t.h5", "--max-depth", 10, "--quiet",
                        "--device", "cpu", "-o", f"{folder}/tree.h5")
        yield Figure(work, tessera_on("cpu", CORES), repeated(lambda: whole(*words)))
    # One round of squared loss on labels of 0 and 1 chooses the splits that Gini does.
    tree = {"rounds": 1, "objective": "l2", "min_data_in_leaf": 1, "lambda_l2": 0}
    yield min((Figure(work, "LightGBM", repeated(
        lambda way=way: timed(lambda: fit_lightgbm(table, labels, 10, way, **tree)), 3, 4))
        for way in (False, True)), key=lambda figure: figure.median)


def forests(devices):
    import tessera

    table, labels, held_out = split(*boost_tables.generated(220_000, 50), 20_000)
    for device in reversed(devices):
        forest = tessera.ForestClassifier(max_depth=None, device=device)
        yield fitted("A forest of unlimited depth, 200,000 × 50", tessera_on(device, CORES),
                     lambda forest=forest: forest.fit(table, labels),
                     lambda model, some: model.predict(some), held_out, 3)


PARTS = {part.__name__: part for part in (arrays, small, predictions, files, one_tree, forests)}


def figures(devices):
    warnings.simplefilter("ignore")
    for part in PARTS.values():
        yield from part(devices)


if __name__ == "__main__":
    if sys.argv[1].endswith((".h5", ".parquet")):
        peers_job(sys.argv[1])
    else:
        warnings.simplefilter("ignore")
        print_table(one for name in sys.argv[2:] for one in PARTS[name](sys.argv[1].split(",")))
