"""The associative memories, on a GPU beside PyTorch."""

from figures import Figure
from floors import floor
from programs import benchmark, tessera_on

CLUSTERS, FANALS, ORDER, QUERIES = 64, 724, 56, 500
KNOWN = {"gwsta": 2, "glsko": ORDER - 2}
PROBES = 10000


def own_figures(device):
    for name, known in KNOWN.items():
        seconds, found = benchmark(f"{device}/clique/{name}")
        # A query reads the links of its known fanals, and then of the whole message.
        links = QUERIES * (known + ORDER) * CLUSTERS * FANALS / 8
        yield Figure(name, tessera_on(device, 2), seconds, f"{found['right']:.1%} right",
                     floor(device, 2, cache=links))
    for neurons in [1024, 16384] if device == "cuda" else []:
        seconds, found = benchmark(f"{device}/hopfield/{neurons}")
        yield Figure(f"Hebb, {neurons}", tessera_on(device), seconds,
                     f"{found['wrong_bits']:.1f} wrong bits")


def figures(devices):
    for device in reversed(devices):
        yield from own_figures(device)
    if "cuda" in devices:
        import memory_torch

        yield from memory_torch.cliques()
        for neurons in 1024, 16384:
            yield from memory_torch.hopfield(neurons)
