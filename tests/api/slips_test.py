"""A newcomer's slips lose nothing, and get a message that names the cause."""

import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest


@pytest.fixture
def iris(command, source):
    shutil.copy(source / "datasets/iris.csv", ".")
    command("train tree iris.csv -o tree.h5")


@pytest.fixture
def notices(shell, build):
    """Gives what a line that succeeds says on standard error."""

    def run(line):
        return shell(
            "sh", "-c", '"$@" 2>&1 >/dev/null', "sh", build / "tessera", *shlex.split(line)
        )

    return run


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


SLIPS = {
    "train tree iris.csv -o other.csv": "a file of another format",
    "train tree iris.csv -o other.data": "a file of another format",
    "train mlp iris.csv --hidden 140 --optimizer lm": "takes at most 1,500",
    "predict tree.h5 iris.csv -o other.h5": "a file of another format",
    "predict iris.csv tree.h5": "a model comes before its table",
    "invert iris.csv": "train a model on it first",
    "trian": "is it 'train",
    "train trees iris.csv": "is it 'train tree'?",
    "invert --where 'x <= 0.8.1' --domain=0:1": "a point too many",
}


@pytest.mark.parametrize("line", SLIPS)
def test_a_slip_is_named_and_writes_nothing(iris, command, line):
    for name in "iris.csv", "tree.h5":
        shutil.copy(name, "other" + Path(name).suffix)
    shutil.copy("iris.csv", "other.data")
    before = contents()
    assert SLIPS[line] in command(line, status=2)
    assert contents() == before


def test_a_default_name_replaces_only_an_earlier_output(iris, command):
    table = Path("iris.csv").read_text()
    command("invert tree.h5 --class setosa --range-of iris.csv -o iris.h5")
    assert "give -o" in command("export iris.h5", status=2)
    assert Path("iris.csv").read_text() == table
    command("train mlp iris.csv --epochs 1 -o net.h5")
    Path("iris.csv").unlink()
    for name, own in ("plot", "<svg/>"), ("report", "<html/>"), ("export", "digraph {}"):
        path = Path("tree." + {"plot": "svg", "report": "html", "export": "dot"}[name])
        path.write_text(own)
        assert "give -o" in command(f"{name} tree.h5", status=2)
        path.unlink()
    for name in ["export", "plot", "report"] * 2:
        for file in "iris.h5", "tree.h5", "net.h5":
            command(f"{name} {file}")


def test_a_job_outlives_its_log_and_a_hang_up(command, build):
    command("generate classification -o rows.csv")
    job = [
        build / "tessera",
        "train",
        "tsetlin",
        "rows.csv",
        "--epochs=1000000",
        "--threads=1",
        "--device=cpu",
        "--checkpoint=run",
    ]
    with subprocess.Popen(
        job,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as run:
        run.stderr.close()
        deadline = time.monotonic() + 100
        while not Path("run/news.json").exists() and time.monotonic() < deadline:
            time.sleep(0.1)  # by then it has written its first line of progress
        time.sleep(0.5)
        run.send_signal(signal.SIGHUP)
        assert "tessera resume run" in run.stdout.read()
    assert run.returncode == 75


DOUBTS = {
    "train mlp iris.csv --epochs 1 -o net.onnx": "writes HDF5, whatever the name",
    "predict tree.h5 iris.csv -o answers.csv.gz": "writes plain CSV",
    "predict tree.h5 iris.csv -o -": "standard output",
    "invert --where 'e^x <= 2' --domain=1:2": "the variables are taken to be e, x",
    "invert --where 'x <= 1' --domain=0:4 --gap 5": "5% is 0.05",
    "train mlp fewer.csv --from net.h5 --holdout 0.3 --epochs 1": "--seed 5 and --holdout 0.3",
    "query half.h5 others.csv": "taken in order as x, y",
    "train tree towns.csv --test more.csv": "Bern",
}


@pytest.mark.parametrize("line", DOUBTS)
def test_what_may_not_be_meant_gets_a_notice(iris, command, notices, line):
    command("train mlp iris.csv --holdout 0.3 --seed 5 --epochs 1 -o net.h5")
    command("invert --where 'x >= y' --domain=0:4 -o half.h5")
    Path("fewer.csv").write_text("".join(Path("iris.csv").read_text().splitlines(True)[:-1]))
    Path("others.csv").write_text("u,v\n1,3\n")
    Path("towns.csv").write_text("town,y\n" + "Oslo,a\nRome,b\n" * 4)
    Path("more.csv").write_text("town,y\nBern,a\n")
    assert DOUBTS[line] in notices(line)


IDLE = [
    "train tree rows.h5 --skip-lines 2",
    "train tree rows.h5 --separator tab",
    "train tree iris.csv --first-index 0",
    "train mlp iris.csv --epochs 1 --hidden none --activation tanh",
    "train mlp iris.csv --epochs 1 --label 1 --outputs logistic",
    "train clique iris.csv --add-to clique.h5 --ignore 1",
    "invert --where x<=1 --domain=0:4 --eps 0.1 --strategy grid --narrow on",
    "plot half.h5 --depth 2",
    "plot tree.h5 --header no",
    "report half.h5 --top 2",
    "report tree.h5 --depth 2 --top 1 --image 2x2",
    "info tree.h5 --ignore 1",
    "explain tree.h5 --label 1",
    "query half.h5 --separator tab",
]


@pytest.mark.parametrize("line", IDLE)
def test_an_option_that_does_nothing_gets_a_notice(iris, command, notices, line):
    command("convert iris.csv -o rows.h5")
    command("train clique iris.csv -o clique.h5")
    command("invert --where 'x >= y' --domain=0:4 -o half.h5")
    (told,) = (one for one in notices(line).splitlines() if "does nothing" in one)
    assert line.split()[-2] in told


def test_a_name_with_two_meanings_gets_a_notice(command, notices):
    rows = "".join(f"{i % 7},{i % 3},{i % 5},{i % 2}\n" for i in range(20))
    Path("bare.csv").write_text(rows)
    command("train mlp bare.csv --epochs 1 --hidden 2 -o net.h5")
    command("export net.h5")
    job = "invert net.onnx --where y0>=0.5 --gap 0.5 --domain=0:1"
    assert "x0 is the table's 'x1'" in notices(job + ",x1=3:4")
    assert "x0" not in notices(job)

    Path("named.csv").write_text("y0,a,a,c\n" + rows)
    command("train tree named.csv -o tree.h5")
    job = "invert tree.h5 --class 1 --range-of named.csv --gap 0.5 --where"
    assert "y0 is the model's output" in notices(f"{job} y0<=2")
    assert "a is the first of the columns" in notices(f"{job} a<=1")


def test_columns_and_classes_of_any_name_can_be_named(command):
    rows = "".join(f'{i},{i % 3},{i % 2},"{"a, b" if i < 5 else "c"}"\n' for i in range(10))
    Path("odd.csv").write_text('"size, in cm",=cmd,größe,y\n' + rows)
    command("train tree odd.csv --class-weights 'a, b=2,c=1' -o tree.h5")
    found = command(
        "invert tree.h5 --class c --domain 'size, in cm=0:8,größe=0:1' --fix =cmd=1"
        " --where 'x3 >= 0.5' --gap 1e-9"
    )
    assert found["volume"]["domain"] == 8
    assert found["volume"]["lower"] == pytest.approx(2, abs=0.26)


def test_rows_without_a_label_count_where_labels_are_not_learnt(command):
    Path("rows.csv").write_text("a,b,y\n0,0,p\n1,1,q\n0,1,p\n1,0,q\n")
    Path("more.csv").write_text("a,b,y\n0,0,p\n1,1,q\n4,5,\n")
    command("train tree rows.csv -o tree.h5")
    job = "invert tree.h5 --class p --range-of more.csv"
    assert command(f"{job} --real all")["volume"]["domain"] == 20
    assert command(job)["volume"]["domain"] == 30
    Path("blank.csv").write_text("a,b,y\n0,0,\n9,9,\n0,9,\n")
    assert command("train art blank.csv --vigilance 0.9")["categories"] == 3


def test_each_row_gets_an_answer_though_it_is_empty(command):
    Path("one.csv").write_text("a,y\n1,p\n2,p\n3,q\n4,q\n")
    Path("two.csv").write_text("1,1,p\n2,1,p\n3,1,q\n4,2,q\n")
    for name, rows, count in ("one", 'a\n1\n""\n4\n', 3), ("two", ",\n4,1\n", 2):
        command(f"train tree {name}.csv -o tree.h5")
        Path("asked.csv").write_text(rows)
        assert len(command("predict tree.h5 asked.csv")["predictions"]) == count


def test_a_pipe_keeps_the_decimal_mark_that_it_has_shown(shell, build):
    Path("rows.csv").write_text("a;y\n1,5;p\n2,5;q\n1,250;p\n2,750;q\n1.5;p\n")
    line = 'head -n "$1" rows.csv | "$0" train tree - --batch-rows 3'
    assert "4 training rows" in shell("sh", "-c", line, build / "tessera", "5")
    assert "decimal mark" in shell("sh", "-c", line, build / "tessera", "6", status=2)


@pytest.mark.parametrize("learner", ["mlp", "tsetlin", "artmap"])
def test_a_model_is_not_scored_on_rows_that_it_was_trained_on(iris, command, learner):
    job = f"train {learner} iris.csv --epochs 1"
    command(f"{job} --holdout 0.3 --seed 5 -o first.h5")
    job += " --from first.h5"
    assert command(f"{job} --holdout 0.3 --seed 5")["rows"]["holdout"] == 45
    for other in "--holdout 0.3 --seed 6", "--holdout 0.4 --seed 5":
        assert "--seed 5 and --holdout 0.3" in command(f"{job} {other}", status=2)
    assert "in the folds" in command(f"sweep {job} --folds 2", status=2)
