"""The command that pip installs. It hands the process over to the program in the package.

It stands outside the package, whose imports take longer than a small job.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these signals, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "tessera", "tessera"), sys.argv)
