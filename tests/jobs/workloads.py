"""The jobs of the drill, and their inputs."""

import shlex
import subprocess
from pathlib import Path

DATASETS = Path(__file__).resolve().parents[2] / "datasets"
NETWORK = "vertebral-6-30-2.onnx"
INPUTS = {
    "rows.csv": "generate classification --rows 30000 --classes 5 --features 8 --noise 0.3",
    "wide.csv": "generate classification --rows 60000 --features 60 --classes 2 --noise 0.3",
    "pairs.csv": "generate classification --rows 3000 --classes 2 --features 8 --noise 0.5",
    "broad.csv": "generate classification --rows 2000 --classes 4 --features 40 --noise 0.5",
    "narrow.csv": "generate classification --rows 2000 --classes 2 --features 3 --noise 0.5",
    "amounts.csv": "generate regression --rows 30000 --features 8",
    "messages.csv": "generate messages --rows 60000 --features 60 --symbols 32",
    "patterns.csv": "generate patterns --rows 300 --features 1200",
    "net.h5": "train mlp rows.csv --hidden 8 --epochs 2",
    "tree.h5": "train tree rows.csv --max-depth 4",
    "boost.h5": "train boost pairs.csv --trees 100 --max-depth 7",
    "small.h5": "train boost pairs.csv --trees 20 --max-depth 4",
    "deep.h5": "train mlp pairs.csv --hidden 30,30 --epochs 10",
    "broad.h5": "train mlp broad.csv --hidden 28,28 --epochs 3",
    "narrow.h5": "train mlp narrow.csv --hidden 16 --epochs 10",
    "deep.onnx": "export deep.h5",
    "broad.onnx": "export broad.h5",
}
WAVES = "+".join(f"{a}*sin(3*{b})" for a, b in zip("abcdefg", "bcdefga", strict=True))

# These are broken by faults.
JOBS = {
    "sivia": "invert griewank.mbx --eps 1e-4 --store all -o result.h5",
    "tsetlin": "train tsetlin rows.csv --clauses 100 --epochs 12 -o result.h5",
    "tree": "train tree rows.csv --max-depth 40 --memory 4M -o result.h5",
    "forest": "train forest rows.csv --trees 16 --at-once 2 -o result.h5",
    "boost": "train boost rows.csv --trees 50 -o result.h5",
    "mlp": "train mlp rows.csv --hidden 30 --epochs 90 --batch 600 -o result.h5",
    "art": "train art rows.csv --vigilance 0.85 --epochs 8 -o result.h5",
    "sweep": "sweep train boost rows.csv --trees 12 --vary max-depth=3,5 --folds 2 -o result.h5",
    "clique": "train clique messages.csv -o result.h5",
    "hopfield": "train hopfield patterns.csv --rule storkey -o result.h5",
    "quantile": "train boost amounts.csv --loss quantile --trees 250 -o result.h5",
    "coalesced": "train tsetlin rows.csv --sparse on --coalesced --epochs 2 -o result.h5",
    "fuzzy": "train tsetlin rows.csv --fuzzy 5 --clauses 20 --epochs 30 -o result.h5",
    "patches": "train tsetlin rows.csv --image 2x4 --patch 2x2 --clauses 40 --epochs 15",
    "verify": "verify p.vnnlib --network deep.onnx -o result.txt",
    "neurons": "verify broad.onnx --domain=-0.85:0.85 --where y0>=0.8",
    "list": "verify instances.csv -o results.csv",
    "robust": "verify boost.h5 --robust pairs.csv --radius 0.5 -o nearest.csv",
    "ignores": "verify boost.h5 --ignores x1 --margin 5.3",
    "volume": "invert small.h5 --class 1 --range-of pairs.csv --gap 0.005",
    "rare event": "invert --where x*y+z>=9 --distribution normal(0,1) --relative-gap 0.0003",
    "mixture": "invert narrow.h5 --class 1 --distribution-of narrow.csv --gap 0.0004",
    "projection": "invert --where sin(3*p)*x+y*z*p<=0.2 --domain=-1:1 --forall p --gap 0.007",
    "optimize": f"optimize --minimize {WAVES} --domain=-3:3 "
                "--where a^2+b^2+c^2+d^2+e^2+f^2+g^2<=12",
}
WITH_SEGMENTS = "sivia", "forest", "boost", "quantile"

# With those, these reach each pass that can outlast an allocation.
MORE_JOBS = {
    "verdict": f"invert {NETWORK} --domain=-1:1 --where y0>=0.8 --gap 0.003 --verdict --list 1",
    "compare": "compare net.h5 tree.h5 --gap 0.4 --store none",
    "validity": "validity net.h5 rows.csv --gap 0.6",
    "one epoch": "train tsetlin rows.csv --clauses 4000 --epochs 1",
    "edges": "train tsetlin wide.csv --image 5x4x3 --edges --shift 1 --fuzzy 20 --epochs 1",
    "seeds": "train tsetlin rows.csv --clauses 100 --epochs 3 --seeds 1:3",
    "streaming": "train tree wide.csv --bins streaming --max-depth 3",
    "long boost": "train boost rows.csv --trees 400",
    "lm": "train mlp rows.csv --hidden 20 --optimizer lm --epochs 2",
    "artmap": "train artmap rows.csv --vigilance 0.6,0.7,0.8 --holdout 0.5",
    "capacity": "capacity --clusters 64 --fanals 256 --order 12 --erasures 3 --queries 100 "
                "--messages 3000000",
}


def prepare(program):
    """Writes the inputs into the working folder."""
    for name in "griewank.mbx", NETWORK:
        Path(name).symlink_to(DATASETS / name)
    for name, line in INPUTS.items():
        subprocess.run([program, *shlex.split(line), "-o", name], check=True, capture_output=True)
    Path("p.vnnlib").write_text(
        "".join(f"(declare-const X_{i} Real) (assert (<= -3 X_{i} 3))\n" for i in range(8))
        + "(declare-const Y_0 Real) (declare-const Y_1 Real) (assert (>= Y_0 0.97))\n")
    Path("instances.csv").write_text("deep.onnx,p.vnnlib,600\n" * 3)
