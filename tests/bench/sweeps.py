"""A sweep of 32 settings and 5 folds on a rank for each core, beside LightGBM in a grid search.

The efficiency leaves out MPI's start, and the whole command has it.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from figures import Figure, Skipped, peer, repeated, timed
from programs import CORES, public_data, tessera

BOOSTING = {"max-depth": [3, 4, 6, 8], "learning-rate": [0.05, 0.1], "min-leaf": [20, 100],
            "l2": [0.1, 10]}
TSETLIN = {"clauses": [50, 100, 150, 200], "specificity": [3, 5, 8, 12], "max-literals": [0, 8]}
ROUNDS = 200


def flags_of(grid):
    return [f"--vary={name}={','.join(map(str, values))}" for name, values in grid.items()]


def running(result):
    return result["seconds"]["setup"] + result["seconds"]["trials"]


def scaling(name, job):
    job = ["sweep", "train", *job, "--device", "cpu", "--threads", 1, "--no-autosave"]

    def launch():
        start = time.perf_counter()
        return tessera(*job, ranks=CORES) | {"wall": time.perf_counter() - start}

    together = repeated(launch, 3)
    with ThreadPoolExecutor(CORES) as pool:
        crowded = list(pool.map(lambda _: tessera(*job), range(CORES)))
    together += repeated(launch, 2)
    alone = tessera(*job)
    if len({run["digest"] for run in [alone, *crowded, *together]}) > 1:
        raise AssertionError(f"the sweeps of {name} have different digests")
    joint, each = list(map(running, together)), list(map(running, crowded))
    share = CORES * statistics.median(joint)
    yield Figure(name, f"{CORES} ranks, the whole command", [run["wall"] for run in together],
                 f"AUC {alone['best']['mean']:.4f}")
    yield Figure(name, f"{CORES} ranks", joint)
    yield Figure(name, f"{CORES} sweeps at once", each,
                 f"efficiency {statistics.harmonic_mean(each) / share:.0%}")
    yield Figure(
        name, "one rank alone", [running(alone)], f"efficiency {running(alone) / share:.0%}"
    )


def grid_search(path):
    import lightgbm
    import pandas as pd
    from sklearn.model_selection import GridSearchCV, StratifiedKFold

    table = pd.read_csv(path, header=None, skipinitialspace=True, na_values="?")
    X, y = table.iloc[:, :-1].rename(columns=str), table.iloc[:, -1]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    grid = [{"max_depth": [depth], "num_leaves": [2**depth], "reg_lambda": BOOSTING["l2"],
             "learning_rate": BOOSTING["learning-rate"], "min_child_samples": BOOSTING["min-leaf"]}
            for depth in BOOSTING["max-depth"]]
    model = lightgbm.LGBMClassifier(n_estimators=ROUNDS, subsample=0.8, subsample_freq=1, n_jobs=1,
                                    verbose=-1)
    search = GridSearchCV(model, grid, scoring="roc_auc", n_jobs=CORES, refit=False,
                          cv=StratifiedKFold(shuffle=True, random_state=0))
    seconds = repeated(lambda: timed(lambda: search.fit(X, y)), 3, 40)
    return Figure("boosting", peer("lightgbm", " in GridSearchCV"), seconds,
                  f"AUC {search.best_score_:.4f}; the least time is {min(seconds):.3g} s")


def figures(devices):
    if "cpu" not in devices:
        raise Skipped("this is for the CPU")
    adult = public_data("tables/adult.data.gz")
    yield from scaling("boosting", ["boost", adult, "--trees", ROUNDS, *flags_of(BOOSTING)])
    yield grid_search(adult)
    yield from scaling("Tsetlin", ["tsetlin", adult, "--epochs", 4, *flags_of(TSETLIN)])
