"""Probabilities, projections and optima have one digest on any ranks or device, after a kill."""

import signal
from pathlib import Path

import pytest

JOBS = [
    "invert --where 'x*y + z >= 9' --distribution 'normal(0, 1)' --relative-gap 0.003",
    "invert NETWORK --where 'y0 >= 0.8' --distribution 'normal(0, 0.5)' --domain=-1:1 --gap 0.005",
    "invert net.h5 --class y --distribution-of people.csv --given 'sex = male' --gap 0.003",
    "invert boost.h5 --class y --distribution-file joint.json --range-of people.csv --gap 0.002",
    "invert --where 'sin(3*p) * x + y*z*p <= 0.2' --domain=-1:1 --forall p --gap 0.02",
    "optimize exchanger.bch",
    "optimize NETWORK --domain=-1:1 --maximize 'y1 - x0^2 - x1^2 - x2^2 - x3^2 - x4^2 - x5^2' "
    "--where 'x0 <= x1' --gap 1e-3",
    "optimize noisy.h5 --minimize y0 --range-of noise.h5 --where 'x1 <= 1'",
]


@pytest.fixture
def prepared(people, source, command):
    command("generate classification --rows 3000 --features 10 --noise 0.5 -o noise.h5")
    command("train boost noise.h5 --trees 50 -o noisy.h5")
    Path("joint.json").write_text('{"normal": {"names": ["age", "income"], "mean": [40, 43], '
                                  '"covariance": [[100, 80], [80, 120]]}}')
    Path("exchanger.bch").write_text(
        "variables x[6] in [0.1, 3]; z in [-2, 2]; minimize sum(i = 1:5, x(i) * sin(3 * x(i + 1))) "
        "+ z^4 - z; constraints x' * x <= 12; x(1) * x(6) >= 1; end")
    Path("NETWORK.onnx").symlink_to(source / "datasets/vertebral-6-30-2.onnx")
    return lambda job: job.replace("NETWORK", "NETWORK.onnx")


def essence_of(found):
    return [found.get(key) for key in ("digest", "probability", "optimum", "point", "volume")]


@pytest.mark.parametrize("job", JOBS)
def test_one_digest_on_any_ranks_and_after_a_kill(prepared, command, start, until, job):
    job = prepared(job)
    first = command(f"{job} --threads 2 --device cpu")
    assert first["reached"]
    assert essence_of(command(f"{job} --threads 1 --memory 30M", ranks=3)) == essence_of(first)
    process = start(f"{job} --threads 1 --checkpoint run --checkpoint-every 0.001")
    until(
        lambda: any(path.name >= "checkpoint-000003" for path in Path("run").glob("checkpoint-*")),
        process,
    )
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert essence_of(
        command("resume run --threads 1 --checkpoint-every 0.05", ranks=2)
    ) == essence_of(first)
    assert essence_of(command("resume run")) == essence_of(first)


@pytest.mark.parametrize("job", JOBS)
def test_one_digest_on_a_gpu(prepared, command, job):
    if command("doctor")["device"] != "cuda":
        pytest.skip("there is no GPU")
    on_gpu = command(f"{prepared(job)} --device cuda --threads 1")
    assert essence_of(on_gpu) == essence_of(command(f"{prepared(job)} --device cpu"))


def test_jobs_go_on_to_a_tighter_goal(prepared, command):
    command("optimize exchanger.bch --gap 0.5 --checkpoint first")
    assert (
        command("resume first --gap 1e-3")["digest"]
        == command("optimize exchanger.bch --gap 1e-3")["digest"]
    )
    command(
        "invert --where 'x <= y^2' --distribution 'normal(0, 1)' "
        "--given 'x >= 0' --checkpoint second"
    )
    assert command("resume second --gap 1e-4")["gap"] <= 1e-4
    command("plot second -o gap.svg")
