#!/usr/bin/env python3
"""Breaks running jobs of each engine in seeded ways, and checks that nothing is lost.

    tests/jobs/drill.py --faults 1000 --seed 1 --folder /your/shared/file/system

Each job is launched with mpirun on this host, broken, and resumed on other ranks until it ends
with the digest of an unbroken run. Each must go on from the newest checkpoint that is whole. Each
must then also finish in short, equal allocations; `--faults 0` runs only that part, and
`--no-allocations` only the other.
"""

import argparse
import collections
import itertools
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import allocations
import h5py
from workloads import JOBS, WITH_SEGMENTS, prepare

TOP = Path(__file__).resolve().parents[2]
INTERVAL = 0.05
PATIENCE = 180  # seconds, after which a job has hung
FAULTS = ["kill one rank", "kill all", "full disk", "truncated shard", "flipped bit",
          "missing manifest", "damaged segment"]
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe", "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def require(holds, message):
    if not holds:
        raise SystemExit(f"drill: {message}")


def logs_of(manifest):
    """The length of each log of segments that a checkpoint counts on."""
    with h5py.File(manifest) as file:
        return {log["name"]: log["bytes"] for log in json.loads(file.attrs["segments"])}


class Launch:
    """A job under mpirun, in a session of its own."""

    def __init__(self, command, ranks, temporary):
        self.out, self.err = tempfile.TemporaryFile("w+"), tempfile.TemporaryFile("w+")
        places = {"TMPDIR": temporary, "OMPI_MCA_btl_vader_backing_directory": temporary}
        self.process = subprocess.Popen(
            ["mpirun", "-n", str(ranks), *command], stdin=subprocess.DEVNULL, stdout=self.out,
            stderr=self.err, start_new_session=True, env=os.environ | SETTINGS | places)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()

    def members(self):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if os.getsid(int(entry.name)) == self.process.pid and os.readlink(entry / "exe"):
                    found.append(int(entry.name))
            except OSError:
                pass
        return sorted(found)

    def ranks(self):
        return [pid for pid in self.members() if pid != self.process.pid]

    def kill_all(self):
        while members := self.members():
            for pid in members:
                unless_gone(os.kill, pid, signal.SIGKILL)
        self.process.wait()

    def runs_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None:
            if condition():
                return True
            require(time.monotonic() < deadline, f"a job hangs:\n{self.said()}")
            time.sleep(0.001)
        return False

    def wait(self):
        self.runs_until(lambda: False)
        return self.process.returncode

    def said(self):
        return os.pread(self.err.fileno(), 1 << 20, 0).decode()

    def digest(self):
        require(self.wait() == 0, f"a job failed:\n{self.said()}")
        return json.loads(os.pread(self.out.fileno(), 1 << 24, 0))["digest"]


def unless_gone(act, *arguments):
    try:
        act(*arguments)
    except ProcessLookupError:
        pass


def committed():
    """The checkpoints' numbers, oldest first."""
    names = os.listdir("run") if os.path.isdir("run") else []
    return sorted(int(name[-6:]) for name in names if os.path.exists(f"run/{name}/manifest.h5"))


class Drill:
    def __init__(self, arguments):
        self.program, self.device = arguments.tessera, arguments.device
        self.seed = arguments.seed
        self.random = random.Random(arguments.seed)
        self.done = collections.Counter()
        self.finished = 0
        self.oldest = 0.0
        os.mkdir("tmp")
        prepare(self.program)

    def launch(self, engine, *more):
        command = [self.program, *JOBS[engine].split(), "--json", "--threads", "1"]
        ranks = self.random.randint(1, 4)
        return Launch([*command, "--device", self.device, *more], ranks, os.path.abspath("tmp"))

    def resume(self, engine):
        return self.launch(engine, "--checkpoint", "run", "--checkpoint-every", str(INTERVAL))

    def flip_bit(self, path, within=None):
        data = bytearray(path.read_bytes())
        data[self.random.randrange(within or len(data))] ^= 1 << self.random.randrange(8)
        path.write_bytes(data)

    def interrupt(self, job, fault):
        """Returns whether the fault came before the job's end."""
        ranks = job.ranks()
        if fault == "full disk":
            for pid in ranks:
                unless_gone(resource.prlimit, pid, resource.RLIMIT_FSIZE, (1500, 1500))
            status = job.wait()
            require(status in (0, 75), f"a full disk gave the status {status}:\n{job.said()}")
            return status != 0
        saved = Path(f"run/checkpoint-{committed()[-1]:06}/manifest.h5").stat().st_mtime
        self.oldest = max(self.oldest, time.time() - saved)
        if fault == "kill one rank" and ranks:
            unless_gone(os.kill, self.random.choice(ranks), signal.SIGKILL)
            job.wait()
        job.kill_all()
        return job.process.returncode != 0

    def damage(self, fault):
        """Returns the checkpoint that the job must go on from."""
        *_, before, newest = committed()
        folder = Path(f"run/checkpoint-{newest:06}")
        shard = self.random.choice(sorted(folder.glob("shard-*.h5")))
        if fault == "truncated shard":
            os.truncate(shard, self.random.randrange(shard.stat().st_size))
        elif fault == "flipped bit":
            self.flip_bit(shard)
        elif fault == "missing manifest":
            (folder / "manifest.h5").unlink()
        else:
            return newest
        return before

    def expect_refusal_of_shared_segment(self, engine):
        """Returns whether all checkpoints share one. It is restored afterwards."""
        lengths = [logs_of(Path(f"run/checkpoint-{n:06}/manifest.h5")) for n in committed()]
        shared = [name for name in lengths[0] if all(name in listed for listed in lengths)]
        if not shared:
            return False
        name = self.random.choice(shared)
        segment = Path("run", name)
        whole = segment.read_bytes()
        self.flip_bit(segment, min(listed[name] for listed in lengths))
        with self.resume(engine) as job:
            require(job.wait() == 2 and segment.name in job.said(),
                    f"{segment} was not refused by name:\n{job.said()}")
        segment.write_bytes(whole)
        return True

    def break_one_job(self, engine, expected, faults):
        """Until the job ends. It takes each fault that it deals from the list."""
        shutil.rmtree("run", ignore_errors=True)
        shutil.rmtree("tmp")
        os.mkdir("tmp")
        start = 0
        while True:
            seen = max(committed(), default=1)
            with self.resume(engine) as job:
                if faults and faults[-1] == "damaged segment":
                    # Both checkpoints must have one, and early kills could put that off for ever.
                    job.runs_until(lambda: any(Path("run/segments").glob("*")))
                    seen = max(committed(), default=1) + 1
                struck = faults and job.runs_until(lambda n=seen: max(committed(), default=0) > n)
                if struck:
                    time.sleep(self.random.uniform(0, 2 * INTERVAL))
                    struck = self.interrupt(job, faults[-1])
                if not struck:
                    require(job.digest() == expected, f"{engine} ended with another digest")
                named = re.search(r"resuming from checkpoint (\d+)", job.said())
                require(int(named[1] if named else 0) == start,
                        f"{engine} should have gone on from checkpoint {start}:\n{job.said()}")
            if not struck:
                self.finished += 1
                return
            start = self.damage(faults[-1])
            if faults[-1] != "damaged segment" or self.expect_refusal_of_shared_segment(engine):
                self.done[engine, faults.pop()] += 1

    def run(self, engine, count):
        if count == 0:
            return
        with self.launch(engine) as job:
            expected = job.digest()
        kinds = FAULTS if engine in WITH_SEGMENTS else FAULTS[:-1]
        # With few faults, each engine and each seed gets other kinds.
        first = (count * list(JOBS).index(engine) - self.seed) % len(kinds)
        faults = list(itertools.islice(itertools.cycle(kinds), first, first + count))
        self.random.shuffle(faults)
        for _ in range(10 * count):
            self.break_one_job(engine, expected, faults)
            if not faults:
                return
        raise SystemExit(f"drill: the {engine} job ends too soon on this machine to be broken")


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--no-allocations", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--folder", help="to work in; by default a temporary one")
    parser.add_argument("--tessera", default=TOP / "build/tessera", type=os.path.abspath)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        os.chdir(folder)
        drill = Drill(arguments)
        for number, engine in enumerate(JOBS):
            drill.run(engine, (arguments.faults + len(JOBS) - 1 - number) // len(JOBS))
        taken = {} if arguments.no_allocations else allocations.run_all(
            arguments.tessera, arguments.device)
        os.chdir(TOP)
    print(f"{'':12}" + "".join(f"{fault:>18}" for fault in FAULTS))
    for engine in JOBS:
        print(f"{engine:12}" + "".join(f"{drill.done[engine, fault]:18}" for fault in FAULTS))
    print(f"{sum(drill.done.values())} faults; all {drill.finished} jobs ended with their digests. "
          f"With an interval of {INTERVAL} s, the newest checkpoint was at most "
          f"{drill.oldest:.2f} s old at a kill.")
    if taken:
        print("All jobs finished with their digests in short allocations, of which they took: "
              + ", ".join(f"{name} {count}" for name, count in taken.items()) + ".")


if __name__ == "__main__":
    main()
