"""Memory, threads, signals, forks and ranks."""

import os
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tessera


def test_arrays_and_frames_are_read_in_place():
    X = np.random.default_rng(1).random((20_000, 50), dtype=np.float32)
    y = (X[:, 0] > 0.5).astype(np.int8)
    model = tessera.TreeClassifier(max_depth=2)
    for form in (X, np.asfortranarray(X), X[:, ::-1], pd.DataFrame(X)):
        tracemalloc.start()
        model.fit(form, y).predict(form)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 3


@pytest.mark.parametrize("with_checkpoint", [False, True])
def test_another_thread_runs_and_its_ctrl_c_stops_an_endless_call(source, shell, with_checkpoint):
    working = threading.Event()
    # The delay takes the call out of Python, so the timer's thread runs only if the GIL is free.
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    threading.Thread(target=lambda: working.wait() and timer.start(), daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        tessera.invert(
            source / "datasets/vertebral-6-30-2.onnx",
            domain=(-1, 1),
            where="y0 >= 0.8",
            gap=1e-7,
            checkpoint="run" if with_checkpoint else None,
            progress=lambda share, line: working.set(),
        )
    assert [path.name for path in Path().iterdir()] == (["run"] if with_checkpoint else [])
    if with_checkpoint:
        assert not tessera.run("info", "run")["finished"]


def test_a_fit_that_ran_out_of_time_goes_on_to_the_same_model(square, shell):
    model = tessera.TsetlinClassifier(epochs=200)
    whole = model.fit(*square).digest_
    with pytest.raises(tessera.Stopped, match="same checkpoint") as stopped:
        model.set_params(checkpoint="run", max_time=1e-6).fit(*square)
    assert not stopped.value.result["finished"]
    with pytest.raises(tessera.InputError):
        model.set_params(max_time=None).fit(square[0] + 1, square[1])
    assert model.fit(*square).digest_ == whole


def test_what_a_callback_raises_ends_the_call(square):
    def give_up(share, line):
        raise LookupError(line)

    with pytest.raises(LookupError, match="calibrating"):
        tessera.TsetlinClassifier(epochs=10**7).fit(*square, progress=give_up)


def test_threads_train_and_predict_at_once(square):
    X, y = square
    shared = tessera.ForestClassifier(trees=5).fit(X, y)

    def work(seed):
        own = tessera.ForestClassifier(trees=5, random_state=seed % 2).fit(X, y)
        return (
            own.digest_,
            shared.predict(X).tolist(),
            tessera.invert(own, class_=1, range_of=X).digest,
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [work(0), work(1)] * 6


def test_a_forked_child_trains_after_its_parent_has(shell):
    program = """
import multiprocessing, numpy as np, tessera
X = np.random.default_rng(1).random((20000, 8))
def fit(_): return tessera.TreeRegressor(threads=2).fit(X, X[:, 0]).digest_
digest = fit(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(fit, [0]).get(60) == [digest])
"""
    assert shell(sys.executable, "-c", program) == "True\n"


def test_ranks_share_work_and_errors(shell):
    pytest.importorskip("mpi4py")
    printed = shell(
        "mpirun", "-n", "3", sys.executable, "-m", "mpi4py", Path(__file__).parent / "ranks.py"
    )
    assert printed.count("passed") == 3
