"""The Tsetlin machine beside its peers on Fashion-MNIST, at the same settings."""

import gzip

import numpy as np
from figures import Figure, peer, repeated, timed
from floors import floor
from programs import benchmark, fashion, tessera_on

# In the mean of the two epochs: the clauses that get feedback, and a class's lessons that give any.
MOVED_CLAUSES, ACTIVE_LESSONS = 13.6e6, 4000
LESSONS, CLAUSES, ROW_BYTES, TEST_ROWS = 120000, 2000, 104, 10000
CLAUSE_BYTES = 8 * 2 * ROW_BYTES


def load(name):
    with gzip.open(fashion(name)) as file:
        pixels = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)
    with gzip.open(fashion(name).replace("images-idx3", "labels-idx1")) as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    return (pixels > 75).astype(np.uint32), labels.astype(np.uint32)


def train_tmu(rows, labels):
    from tmu.models.classification.vanilla_classifier import TMClassifier

    machine = TMClassifier(CLAUSES, 50, 10.0, platform="CPU", seed=1)
    return machine, sum(timed(lambda: machine.fit(rows, labels)) for _ in range(2)) / 2


def train_cuda_peer(rows, labels):
    from PyTsetlinMachineCUDA.tm import MultiClassTsetlinMachine

    machine = MultiClassTsetlinMachine(CLAUSES, 50, 10.0)

    def fit(epochs):
        return timed(lambda: machine.fit(rows, labels, epochs=epochs, incremental=True))

    # Each call also compares and prepares the rows, and the first compiles. None of that counts.
    fit(0)
    overhead = fit(0)
    return machine, (fit(2) - overhead) / 2


def compare(device):
    epoch, prediction = f"Epoch, {device}", f"Prediction, {device}"
    seconds, found = benchmark(f"{device}/tsetlin/epoch")
    # A moved clause is read and written. A core also tests 64 bytes of each clause in each lesson.
    moved = 2 * MOVED_CLAUSES * CLAUSE_BYTES + (device == "cpu") * LESSONS * CLAUSES * 64
    yield Figure(epoch, tessera_on(device), seconds, f"{found['accuracy']:.1%} right",
                 floor(device, cache=moved, exchanges=ACTIVE_LESSONS))
    seconds, found = benchmark(f"{device}/tsetlin/prediction")
    columns = found["literals"] * TEST_ROWS / 8
    reads = {"cache": columns} if device == "cpu" else {"singles": columns / 4}
    yield Figure(prediction, tessera_on(device), seconds, f"{found['accuracy']:.1%} right",
                 floor(device, bus=TEST_ROWS * (ROW_BYTES + 8), **reads))

    name, train = {"cpu": ("tmu", train_tmu),
                   "cuda": ("PyTsetlinMachineCUDA", train_cuda_peer)}[device]
    training, (rows, labels) = load("train"), load("t10k")
    machines, epochs = zip(*repeated(lambda: train(*training), 3), strict=True)
    # After this first call, both peers keep the rows encoded.
    right = f"{np.mean(machines[-1].predict(rows) == labels):.1%} right"
    yield Figure(epoch, peer(name), epochs, right)
    yield Figure(prediction, peer(name),
                 repeated(lambda: timed(lambda: machines[-1].predict(rows))), right)


def figures(devices):
    for device in devices:
        yield from compare(device)
