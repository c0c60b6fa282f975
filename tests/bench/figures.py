"""What a benchmark finds, and the table that it is printed in."""

import statistics
import time
from dataclasses import dataclass
from importlib.metadata import version


class Skipped(Exception):
    """This machine lacks the data or the device."""


@dataclass
class Figure:
    work: str
    program: str
    seconds: list[float]
    result: str = ""
    floor: float | None = None  # in seconds

    @property
    def median(self):
        return statistics.median(self.seconds)


def peer(package, how=""):
    return f"{package} {version(package)}{how}"


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def repeated(measure, most=5, patience=20):
    """What `measure` gives, several times, but not once more after `patience` seconds."""
    start = time.perf_counter()
    found = [measure()]
    while len(found) < most and time.perf_counter() - start < patience:
        found.append(measure())
    return found


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.3g} µs"


def print_table(figures):
    """The ratio is to the first figure of the same work, and the spread is range over median."""
    print("| Work | Program | Median | Spread | Ratio | Result | Floor | Share of its speed |")
    print("|---" * 8 + "|")
    first = {}
    for figure in figures:
        median, runs = figure.median, len(figure.seconds)
        base = first.setdefault(figure.work, figure)
        spread = (max(figure.seconds) - min(figure.seconds)) / median
        cells = [
            figure.work,
            figure.program,
            duration(median),
            f"{spread:.0%} of {runs}" if runs > 1 else "one run",
            "" if figure is base else f"{median / base.median:,.2f}",
            figure.result,
            duration(figure.floor) if figure.floor else "",
            f"{figure.floor / median:.1%}" if figure.floor else "",
        ]
        print("|", " | ".join(cells), "|", flush=True)
