"""What programs may rely on. interface.txt lists it, and only ever grows."""

import inspect
import re
from pathlib import Path

import tessera

# The files that one makes, the next may read.
JOBS = [
    "generate classification --rows 200 --features 3 -o rows.csv",
    "convert rows.csv -o rows.h5",
    *(f"train {kind} rows.csv --test rows.csv --device cpu -o {kind}.h5"
      for kind in ("tsetlin", "tree", "forest", "boost", "mlp", "artmap")),
    "train art rows.csv -o art.h5",
    "generate patterns --rows 5 --features 64 -o bits.csv",
    "train hopfield bits.csv -o hopfield.h5",
    "train clique bits.csv -o clique.h5",
    "recall hopfield.h5 bits.csv",
    "capacity --clusters 8 --fanals 8 --order 4 --erasures 1 --queries 10",
    "predict tree.h5 rows.csv --votes",
    "predict tree.h5 rows.csv --keep x1 --shap",
    "evaluate tree.h5 rows.csv",
    "explain tree.h5",
    "invert --where x^2<=0.5 --domain x=0:1 --gap 0.01 -o paving.h5 --checkpoint run",
    "resume run",
    "query paving.h5",
    "compare tree.h5 mlp.h5 --range-of rows.csv --gap 0.3 --verdict",
    "validity tree.h5 rows.csv --gap 0.1",
    "info tree.h5",
    "plot tree.h5 -o tree.svg",
    "report tree.h5 -o tree.html",
    "export tree.h5 -o tree.onnx",
    "export mlp.h5 -o mlp.onnx",
    "verify query.vnnlib --network mlp.onnx",
    "supports",
    "optimize --minimize x --where x^2=0.25 --domain x=0:1",
    "invert --where x>=1 --distribution normal(0,1) --given x>=0 --versus x>=0.5",
    "invert tree.h5 --class 1 --distribution-of rows.csv",
    "compare tree.h5 forest.h5 --distribution-of rows.csv --given y0>=0 --versus y0>=0 --gap 0.5",
    "validity tree.h5 rows.csv --gap 0.1 --distribution uniform",
    *(f"train {kind} rows.csv --label 1 --holdout 0.2 --device cpu"
      for kind in ("tsetlin", "tree", "forest", "boost", "mlp")),
    "train tree rows.csv --prune -o pruned.h5 --label 1",
    "evaluate pruned.h5 rows.csv",
    "train tsetlin rows.csv --epochs 1 --seeds 1:2",
    "train art rows.csv --vigilance 0.5,0.6",
    "sweep train tree rows.csv --vary max-depth=1,2 --folds 2 --seeds 1:2 -o best.h5",
    "train boost rows.csv --patience 2 --metric auc --decision-threshold f1 -o decided.h5",
    "evaluate decided.h5 rows.csv",
    "invert --where x^2<=0.5 --domain x=0:1 --gap 1e-9 --estimate",
    "doctor --device cpu",
    "submit job.toml --dry-run",
    "scale job.toml --ranks 1,2 --repeats 1 --device cpu",
]


def released(kind):
    """For each owner of that kind of name, the names."""
    found = {}
    for line in Path(__file__).with_name("interface.txt").read_text().splitlines():
        owner, _, names = line.partition(": ")
        if owner.startswith(f"{kind} "):
            found[owner.removeprefix(f"{kind} ")] = set(names.split())
    return found


def expect_released(kind, present):
    listed = released(kind)
    gone = {owner: names - present.get(owner, set()) for owner, names in listed.items()}
    assert not {owner: names for owner, names in gone.items() if names}
    unlisted = [f"{kind} {owner}: {' '.join(sorted(names))}" for owner, names in present.items()
                if names != listed.get(owner)]
    assert not unlisted, "put these lines in interface.txt:\n" + "\n".join(unlisted)


def keys_in(value, path=""):
    """As paths, in which a list stands for its first member."""
    if isinstance(value, list) and value:
        yield from keys_in(value[0], path)
    for key, inner in value.items() if isinstance(value, dict) else []:
        yield f"{path}/{key}"
        if not path:
            yield from keys_in(inner, f"/{key}")


def test_commands_keep_their_options_and_choices(shell, build):
    present, waiting = {}, [[]]
    while waiting:
        words = waiting.pop()
        usage, _, below = shell(build / "tessera", *words, "--help").partition("\nSubcommands:\n")
        waiting += [[*words, name] for name in re.findall(r"^  (\w+)  ", below, re.M)]
        names = present[" ".join(["tessera", *words])] = set()
        for flags, value in re.findall(r"^  (-[\w,-]+)(?: (\S+))?", usage, re.M):
            names |= set(flags.split(","))
            if "|" in value:
                names |= {f"{flags}={choice}" for choice in value.split("|")}
    expect_released("options", present)


def test_results_keep_their_keys(command):
    Path("job.toml").write_text('command = "train tree"\ndata = "rows.csv"\n[slurm]\ntime = 10\n')
    Path("query.vnnlib").write_text(
        "(declare-network N (declare-input X real [3]) (declare-output Y real [2]))"
        "(assert (<= 0 X[0] 1)) (assert (<= 0 X[1] 1)) (assert (<= 0 X[2] 1)) (assert (>= Y[0] 0))")
    present = {}
    for job in JOBS:
        name = " ".join(job.split()[:2 if job.startswith("train") else 1])
        # A phase's time is there only if the job was in that phase when a ballot was cast.
        present.setdefault(name, set()).update(
            key for key in keys_in(command(job))
            if not key.startswith("/seconds/") or key == "/seconds/total")
    expect_released("keys", present)


def test_exit_statuses_keep_their_meanings(shell, command, build):
    job = "invert --where x^2+y^2<=0.5 --domain x=0:1,y=0:1"
    assert command(f"{job} --gap 0.1")["finished"]
    assert "--gap" in command(f"{job} --gap wide", status=2)
    command(f"{job} --gap 1e-12 --max-time 1e-9 --checkpoint run", status=75)
    assert not command("info run")["finished"]
    shell("sh", "-c", f"'{build}/tessera' {job.split()[0]} --help >/dev/full", status=1)


def test_python_keeps_its_names():
    def parameters(function):
        return {f"{name}=" for name in inspect.signature(function).parameters} - {"self="}

    present = {"tessera": set(tessera.__all__)}
    for name in tessera.__all__:
        thing = getattr(tessera, name)
        if inspect.isfunction(thing):
            present[name] = parameters(thing)
            continue
        # scikit-learn adds set_fit_request and the like, which differ with its version.
        own = {key for base in thing.__mro__ if base.__module__.startswith("tessera")
               for key in vars(base) if not re.match(r"_|set_\w+_request", key)}
        present[name] = own | (parameters(thing) if inspect.isfunction(thing.__init__) else set())
        for key in own:
            if inspect.isfunction(getattr(thing, key)):
                present[name] |= {f"{key}:{one}" for one in parameters(getattr(thing, key))}
    expect_released("python", {name: names for name, names in present.items() if names})


def test_cpp_keeps_its_names(shell, build_folder):
    shell("cmake", "--install", build_folder, "--prefix", "prefix")
    lines = ["#include <tessera/tessera.hpp>", "using namespace tessera;"]
    for owner, names in released("c++").items():
        for name in names:
            use = {"types": f"sizeof({name})", "values": name}.get(owner, f"&{owner}::{name}")
            lines.append(f"using Use{len(lines)} = decltype({use});")
    assert len(lines) > 60
    Path("names.cpp").write_text("\n".join(lines))
    shell("c++", "-std=c++20", "-fsyntax-only", "-Iprefix/include", "names.cpp")
