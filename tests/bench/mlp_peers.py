"""Networks beside PyTorch on one GPU, both in full single precision with the rows on it.

PyTorch has its fused Adam, and replays each step as a CUDA graph.
"""

import tempfile
from itertools import pairwise

import h5py
import torch
from figures import Figure, Skipped, peer, repeated, timed
from floors import floor
from programs import benchmark, tessera, tessera_on

ROWS, PREDICTED = 65536, 16384
# The layers' sizes, and the batch.
CASES = {"6-30-2": ([6, 30, 2], 32), "64-1600-1600-1600-4": ([64, 1600, 1600, 1600, 4], 256)}


def times_of(work):
    def finished():
        work()
        torch.cuda.synchronize()

    finished()
    return repeated(lambda: timed(finished))


def as_graph(step):
    aside = torch.cuda.Stream()
    aside.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(aside):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(aside)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph


def time_torch(path, sizes, batch):
    """The times of an epoch, the training accuracy after them, and the times of a forward pass."""
    with h5py.File(path) as file:
        x = torch.tensor(file["X"][:], dtype=torch.float32, device="cuda")
        y = torch.tensor(file["y"][:], dtype=torch.int64, device="cuda")
    layers = []
    for inputs, outputs in pairwise(sizes):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU(inplace=True)]
    net = torch.nn.Sequential(*layers[:-1]).cuda()
    optimizer = torch.optim.Adam(net.parameters(), fused=True, capturable=True)
    rows = torch.arange(batch, device="cuda")

    def step():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(x[rows]), y[rows]).backward()
        optimizer.step()

    graph = as_graph(step)

    def epoch():
        for chosen in torch.randperm(ROWS, device="cuda").split(batch):
            rows.copy_(chosen)
            graph.replay()

    training = times_of(epoch)
    with torch.inference_mode():
        right = (net(x).argmax(1) == y).float().mean()
        return training, right, times_of(lambda: net(x[:PREDICTED]).softmax(1))


def time_tessera(path, sizes, batch):
    """An epoch is the mean of the five after the first."""
    def measure():
        one, six = (tessera("train", "mlp", path, "--hidden", ",".join(map(str, sizes[1:-1])),
                            "--batch", batch, "--epochs", count, "--device", "cuda")
                    for count in (1, 6))
        return (six["seconds"]["train"] - one["seconds"]["train"]) / 5, six["training_accuracy"]

    seconds, right = zip(*repeated(measure, 3), strict=True)
    return seconds, right[0]


def figures(devices):
    if "cuda" not in devices:
        raise Skipped("this is for a GPU")
    torch.set_float32_matmul_precision("highest")
    for name, (sizes, batch) in CASES.items():
        weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/rows.h5"
            tessera("generate", "classification", "--rows", ROWS, "--features", sizes[0],
                    "--classes", sizes[-1], "-o", path)
            seconds, right = time_tessera(path, sizes, batch)
            # Three products for each weight and row, and a chain of steps.
            yield Figure(f"{name}, epoch", tessera_on("cuda"), seconds, f"{right:.1%} right",
                         floor("cuda", singles=3 * weights * ROWS, exchanges=ROWS / batch))
            seconds, right, forward = time_torch(path, sizes, batch)
            yield Figure(f"{name}, epoch", peer("torch"), seconds, f"{right:.1%} right")
    yield Figure(f"{name}, forward", tessera_on("cuda"), benchmark("cuda/mlp/predict")[0], "",
                 floor("cuda", singles=weights * PREDICTED))
    yield Figure(f"{name}, forward", peer("torch"), forward)
