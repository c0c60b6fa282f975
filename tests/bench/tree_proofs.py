"""Proofs about boosted trees: robustness beside Veritas, a volume, and an audit with categories.

Run as a program with the names of some devices and parts, it prints just those.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from figures import Figure, peer, print_table
from programs import CORES, public_data, tessera, tessera_on

# The table, the trees and their depth, the rows that are asked about, and the radius. About half
# of the rows are robust at it.
ROBUSTNESS = [("ijcnn1", 200, 8, 4000, 0.03), ("letters", 300, 8, 4000, 0.066),
              ("housing", 500, 6, 4000, 0.005)]
VERITAS_SECONDS = 1  # for each row


def timed_run(*words):
    start = time.perf_counter()
    found = tessera(*words, "--no-autosave")
    return time.perf_counter() - start, found


def binary_table(name):
    """Every column runs from 0 to 1."""
    if name == "ijcnn1":
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(str(public_data("tables/ijcnn1.gz")))
        X, y = X.toarray(), y > 0
    elif name == "letters":
        frame = pd.read_csv(public_data("tables/letter-recognition.data.gz"), header=None)
        X, y = frame.iloc[:, 1:].to_numpy(float), frame[0].to_numpy(str) < "N"
    else:
        frame = pd.read_csv(public_data("tables/housing.csv.gz")).dropna()
        X, y = frame.iloc[:, :8].to_numpy(), frame.median_house_value.to_numpy() > 180_000
    return ((X - X.min(0)) / np.ptp(X, axis=0)).astype(np.float32), y


def prepare(folder, name, trees, depth, rows):
    """Trains on all rows but those that are asked about."""
    import xgboost

    X, y = binary_table(name)
    order = np.random.default_rng(1).permutation(len(X))
    model = xgboost.XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.1,
                                  base_score=0.5).fit(X[order[rows:]], y[order[rows:]])
    model.save_model(folder / f"{name}.json")
    np.save(folder / f"{name}.npy", X[order[:rows]])


def veritas_decides(folder, name, radius):
    """Gives the seconds and each row's verdict, with the settings of its own robustness search."""
    import veritas
    import xgboost

    model = xgboost.XGBClassifier(n_jobs=1)
    model.load_model(folder / f"{name}.json")
    rows = np.load(folder / f"{name}.npy").astype(float)
    rising = veritas.get_addtree(model, silent=True)
    falling = rising.negate_leaf_values()
    verdicts, start = [], time.perf_counter()
    for row, label in zip(rows, model.predict(rows), strict=True):
        config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        config.ignore_state_when_worse_than = 0.0
        config.stop_when_num_solutions_exceeds = 1
        config.focal_eps, config.max_focal_size = 0.2, 1000
        box = [veritas.Interval(cell - radius, cell + radius) for cell in row]
        search = config.get_search(falling if label else rising, box)
        ending = search.step_for(VERITAS_SECONDS, 50)
        is_proved = ending == veritas.StopReason.NO_MORE_OPEN
        verdicts.append("sat" if search.num_solutions() > 0 else "unsat" if is_proved else None)
    return time.perf_counter() - start, verdicts


def robustness(folder, devices):
    """Veritas runs first, with a core for each table. Tessera then has its time."""
    for name, trees, depth, rows, _ in ROBUSTNESS:
        prepare(folder, name, trees, depth, rows)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(veritas_decides, folder, name, radius)
                for name, *_, radius in ROBUSTNESS]
    for (name, trees, depth, rows, radius), run in zip(ROBUSTNESS, runs, strict=True):
        seconds, theirs = run.result()
        work = f"Robustness of {rows} rows of {name} at {radius}; {trees} trees of depth {depth}"
        for device in devices:
            taken, found = timed_run(
                "verify", folder / f"{name}.json", "--robust", folder / f"{name}.npy", "--radius",
                radius, "--nearest", "off", "--timeout", seconds, "--device", device,
                *(["--threads", 1] if device == "cpu" else []))
            ours = [row["verdict"] for row in found["rows"]]
            assert all({one, other} != {"sat", "unsat"}
                       for one, other in zip(ours, theirs, strict=True))
            yield Figure(work, tessera_on(device), [taken],
                         f"{ours.count('sat')} sat, {ours.count('unsat')} unsat; "
                         f"{found['seconds']['search']:.2f} s of search")
        yield Figure(work, peer("dtai-veritas", ", one core"), [seconds],
                     f"{theirs.count('sat')} sat, {theirs.count('unsat')} unsat")


def whole_command(work, device, *words):
    seconds, found = timed_run(*words, "--device", device)
    summary = found.get("verdict") or f"gap {found['gap']:.2g}"
    return Figure(work, tessera_on(device, CORES), [seconds],
                  f"{summary}, {found['boxes_evaluated']:,} boxes")


def volume(folder, devices):
    table, model = public_data("tables/housing.csv.gz"), folder / "housing.h5"
    tessera("train", "boost", table, "--label", "median_house_value", "--ignore", "ocean_proximity",
            "-o", model)
    for device in devices:
        yield whole_command("Where default boosting on housing predicts 300,000, to a gap of 0.001",
                            device, "invert", model, "--range-of", table, "--where", "y0 >= 300000",
                            "--gap", 0.001)


def audit(folder, devices):
    """The margin rises to 10% above each effect that is found, until it is proved."""
    import xgboost

    table = public_data("tables/telco-churn.csv.gz")
    X = pd.read_csv(table, na_values=" ").drop(columns="customerID")
    y = X.pop("Churn") == "Yes"
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    for name, constraints in ("free", None), ("monotone", {"tenure": -1}):
        model = xgboost.XGBClassifier(enable_categorical=True, monotone_constraints=constraints)
        model.fit(X, y).save_model(folder / f"{name}.json")
    columns = ["--range-of", table, "--allow-missing", "TotalCharges"]
    ignores = ["verify", folder / "free.json", "--ignores", "gender", *columns, "--margin"]
    margin = 0.0
    while "effect" in (found := tessera(*ignores, margin, "--device", devices[-1])):
        margin = 1.1 * found["effect"]
    for device in devices:
        yield whole_command("Telco: tenure never raises a constrained model's score", device,
                            "verify", folder / "monotone.json", "--decreasing", "tenure", *columns)
        yield whole_command(f"Telco: gender moves the log-odds by at most {margin:.3g}", device,
                            *ignores, margin)


def figures(devices, parts=(robustness, volume, audit)):
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            yield from part(Path(folder), devices)


if __name__ == "__main__":
    print_table(figures(sys.argv[1].split(","), [globals()[name] for name in sys.argv[2:]]))
