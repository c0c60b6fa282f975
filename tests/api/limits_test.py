"""Past a limit, or the memory that there is, a job is refused with the figure."""

import shlex
from pathlib import Path

import pytest


def formula(constraints, variables="x in [0, 1]"):
    return f"variables {variables}; constraints {constraints} end"


def wide_bits(columns):
    return "".join(",".join(bit * columns) + "\n" for bit in "01")


FILES = {
    "few.csv": lambda: "a,y\n1,p\n2,q\n3,p\n",
    "quote.csv": lambda: f'a,y\n1,p\n"{"x" * (2**20 + 9)}",q\n2,q\n',
    "texts.csv": lambda: "a,y\n" + "".join(f"w{i},{i % 2}\n" for i in range(100001)),
    "long.csv": lambda: "a,y\n" + "1,p\n2,q\n" * 2500,
    "wide.csv": lambda: wide_bits(40000),
    "past.svm": lambda: "1 1:1\n0 16777216:1\n",
    "hashed.svm": lambda: "1 1:1\n0 16000000:1\n",
    "many.mbx": lambda: formula("x(1) <= 1;", "x[33] in [0, 1]"),
    "vector.mbx": lambda: formula("x(1) <= 1;", "x[1000001] in [0, 1]"),
    "nested.mbx": lambda: formula("(" * 1001 + "x" + ")" * 1001 + " <= 1;"),
    "loop.mbx": lambda: formula("for i = 1:1000001; x <= 2; end"),
}
PAST_A_LIMIT = {
    "train tree quote.csv": "at most 1 MiB",
    "train tree texts.csv": "more than 100,000",
    "train tree past.svm": "16,777,215",
    "invert many.mbx": "at most 32",
    "invert vector.mbx": "1 to 1000000",
    "invert nested.mbx": "more than 1000 deep",
    "invert loop.mbx": "more than 1,000,000 times",
    "train tsetlin few.csv --clauses 16777217": "1 to 16777216",
    "train tsetlin few.csv --states 65538": "2 to 65536",
    "train tree few.csv --max-depth 1001": "1000",
    "train forest few.csv --trees 100001": "at most 100000",
    "train mlp few.csv --hidden 40000,40000": "too many",
    "train art wide.csv --label none": "32,767",
    "capacity --clusters 100000 --fanals 100000": "1,073,741,824",
    "train tree few.csv --threads 1025": "at most 1024",
}
PAST_THE_MEMORY = [
    *(f"train {kind} hashed.svm" for kind in ("tree", "boost", "tsetlin", "mlp", "art")),
    "train tsetlin few.csv --clauses 16000000",
    "train mlp few.csv --hidden 20000,20000",
    "train mlp long.csv --hidden " + "65536,1," * 15 + "1",
    "train hopfield wide.csv --rule storkey",
    "capacity --clusters 1000 --fanals 10000",
]


@pytest.fixture
def refusal(shell, build):
    """The message of a job that has 1.5 GB to address."""

    def run(job):
        words = shlex.split(job)
        for name in set(words) & set(FILES):
            Path(name).write_text(FILES[name]())
        return shell("sh", "-c", 'ulimit -v 1500000; OMP_NUM_THREADS=2 exec "$@" --device cpu',
                     "sh", build / "tessera", *words, status=2)

    return run


@pytest.mark.parametrize("job", PAST_A_LIMIT)
def test_a_limit_is_named(refusal, job):
    assert PAST_A_LIMIT[job] in refusal(job)


@pytest.mark.parametrize("job", PAST_THE_MEMORY)
def test_a_job_that_cannot_fit_says_what_it_needs(refusal, job):
    message = refusal(job)
    assert " need" in message and message.count("iB") == 2 and "1.14 GiB" in message
