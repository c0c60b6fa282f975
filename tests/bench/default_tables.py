"""The real tables that the learners' defaults are measured on."""

import gzip

import pandas as pd
from sklearn import datasets


def public(folder):
    """Each table's name, its frame, its label, and whether that is a measurement."""
    def read(name, **options):
        return pd.read_csv(f"{folder}/{name}", **options)

    def libsvm(name):
        rows, labels = datasets.load_svmlight_file(gzip.open(f"{folder}/{name}.gz"))
        return pd.DataFrame(rows.toarray()).add_prefix("x").assign(y=labels.astype(int))

    adult = read("adult.data.gz", header=None, na_values="?", skipinitialspace=True)
    yield "a1a", libsvm("a1a"), "y", False
    yield "adult", adult.add_prefix("x"), "x14", False
    yield "housing", read("housing.csv.gz"), "median_house_value", True
    yield "ijcnn1", libsvm("ijcnn1"), "y", False
    yield "letter", read("letter-recognition.data.gz").add_prefix("x"), "xLetter", False
    yield "mammography", read("mammography.csv.gz", header=None).add_prefix("x"), "x6", False
    yield "mushrooms", read("mushrooms.csv.gz", na_values="?"), "type", False
    yield "penguins", read("penguins.csv"), "species", False
    yield "penguins raw", read("penguins_raw.csv"), "Sex", False
    yield "telco", read("telco-churn.csv.gz", na_values=" "), "Churn", False
    yield "vertebral", read("column_2C.dat", sep=" ", header=None).add_prefix("x"), "x6", False
    yield "wine quality", read("winequality-red.csv", sep=";", decimal=","), "quality", False


def bundled():
    for name in "breast_cancer", "diabetes", "digits", "iris", "wine":
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        yield name.replace("_", " "), frame, "target", name == "diabetes"


def tables(folder):
    """As above, but with the label last, and only the rows that have one."""
    for name, frame, label, is_regression in [*public(folder), *bundled()]:
        frame = frame.dropna(subset=label)
        yield name, frame.assign(**{label: frame.pop(label)}), is_regression
