"""The least time that some work can take, from the ceilings that this machine is measured to have.

singles, doubles   multiply-adds, or any other operation on 32 or 64 bits
cache, memory      bytes read from the second cache, or from beyond it
counts             additions to a histogram in the first cache, or in shared memory
bus                bytes from pinned host memory to the GPU
exchanges          sums that eight of the GPU's blocks agree on, one after another
"""

from functools import cache

from figures import Figure
from programs import benchmark, tessera_on

CEILINGS = {"cpu": ["singles", "doubles", "cache", "memory", "counts"]}
CEILINGS["cuda"] = CEILINGS["cpu"] + ["bus", "exchanges"]


@cache
def measured(device, ceiling):
    return benchmark(f"{device}/ceiling/{ceiling}")


def floor(device, cores=1, **amounts):
    """The longest of the amounts' times. The CPU leaves out those that only a GPU has."""
    return max(amount / measured(device, name)[1]["rate"] / (cores if device == "cpu" else 1)
               for name, amount in amounts.items() if name in CEILINGS[device])


def figures(devices):
    for device in reversed(devices):
        for ceiling in CEILINGS[device]:
            seconds, counters = measured(device, ceiling)
            yield Figure(f"1e9 of {ceiling}", tessera_on(device), seconds,
                         f"{counters['rate']:.3g} a second")
