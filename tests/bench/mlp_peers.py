#!/usr/bin/env python3
"""Times networks beside PyTorch on one GPU, both in full single precision with the rows on it.

    pip install h5py torch; tests/bench/mlp_peers.py

An epoch is the mean of those after the first.
"""

import tempfile
import time

import h5py
import torch
from programs import benchmark, tessera

ROWS = 65536
# Features, hidden layers, classes, batch, and epochs to time.
CASES = {"small": (6, [30], 2, 32, 3), "wide": (64, [1600] * 3, 4, 256, 10)}


def timed(work, repeats):
    work()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def time_torch(path, sizes, batch, epochs):
    """An epoch, and a prediction of 16,384 rows."""
    with h5py.File(path) as file:
        x = torch.tensor(file["X"][:], dtype=torch.float32, device="cuda")
        y = torch.tensor(file["y"][:], dtype=torch.int64, device="cuda")
    layers = []
    for inputs, outputs in zip(sizes[:-1], sizes[1:], strict=True):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU(inplace=True)]
    net = torch.nn.Sequential(*layers[:-1]).cuda()
    optimizer = torch.optim.Adam(net.parameters(), fused=True)

    def epoch():
        for rows in torch.randperm(ROWS, device="cuda").split(batch):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(x[rows]), y[rows]).backward()
            optimizer.step()

    training = timed(epoch, epochs)
    with torch.inference_mode():
        return training, timed(lambda: net(x[:16384]).softmax(1), 20)


def main():
    torch.set_float32_matmul_precision("highest")
    for name, (features, hidden, classes, batch, epochs) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/rows.h5"
            tessera("generate", "classification", "--rows", ROWS, "--features", features,
                    "--classes", classes, "-o", path)
            layers = ",".join(map(str, hidden))
            few, many = (tessera("train", "mlp", path, "--hidden", layers, "--batch", batch,
                                 "--epochs", count, "--device", "cuda",
                                 "--quiet")["seconds"]["train"] for count in (1, 21))
            training, prediction = time_torch(path, [features, *hidden, classes], batch, epochs)
        own = (many - few) / 20
        print(f"{name} epoch: Tessera {1e3 * own:.1f} ms, PyTorch {torch.__version__} "
              f"{1e3 * training:.1f} ms ({training / own:.2f} times)", flush=True)
    own = benchmark("cuda/mlp/predict")["real_time"]
    print(f"wide prediction: Tessera {own:.2f} ms, PyTorch {1e3 * prediction:.2f} ms")


if __name__ == "__main__":
    main()
