"""The tables on which boosting is timed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from programs import CORES, public_data
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer

INFORMATIVE = 20


def generated(rows, columns, classes=2):
    """Normal floats. A random network of the first columns gives the class, with some noise."""
    table, labels = np.empty((rows, columns), np.float32), np.empty(rows, np.float32)
    weights = np.random.default_rng(0)
    first = weights.standard_normal((INFORMATIVE, 16), np.float32) / np.float32(INFORMATIVE**0.5)
    second = weights.standard_normal((16, classes), np.float32)
    step = 2**22 // columns

    def fill(start):
        random, part = np.random.default_rng(start + 1), table[start : start + step]
        random.standard_normal(dtype=np.float32, out=part)
        hidden = np.tanh(np.einsum("rc,ch->rh", part[:, :INFORMATIVE], first))
        noise = random.standard_normal((len(part), classes), np.float32)
        labels[start : start + step] = (np.einsum("rh,hk->rk", hidden, second) + noise).argmax(1)

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(fill, range(0, rows, step)))
    return table, labels


def _with_categories(frame):
    texts = frame.select_dtypes(exclude="number")
    return frame.astype(dict.fromkeys(texts, "category")).rename(columns=str)


def adult():
    frame = pd.read_csv(public_data("tables/adult.data.gz"), header=None, skipinitialspace=True)
    return _with_categories(frame.iloc[:, :-1]), (frame.iloc[:, -1] == ">50K").to_numpy(int)


def ijcnn1():
    table, labels = load_svmlight_file(public_data("tables/ijcnn1.gz"))
    return table.toarray(), (labels > 0).astype(int)


def housing():
    frame = pd.read_csv(public_data("tables/housing.csv.gz"))
    labels = frame.pop("median_house_value").to_numpy(float)
    return _with_categories(frame), labels


def messages():
    """The words and pairs of words in text messages."""
    frame = pd.read_csv(public_data("tables/sms.tsv.gz"), sep="\t", header=None, quoting=3)
    counts = CountVectorizer(ngram_range=(1, 2), max_features=50000, dtype=np.float32)
    return counts.fit_transform(frame[1]), (frame[0] == "spam").to_numpy(int)


def documents(rows=20000, columns=50000, length=150):
    """Word counts that follow Zipf's law, of which the commoner decide the class."""
    from scipy import sparse

    random = np.random.default_rng(0)
    words = (columns ** random.random(rows * length)).astype(int) - 1
    places = np.repeat(np.arange(rows), length)
    table = sparse.csr_matrix((np.ones(len(words), np.float32), (places, words)), (rows, columns))
    lean = table.sign() @ (random.standard_normal(columns) * (np.arange(columns) < 2000))
    return table, (lean > np.median(lean)).astype(int)
