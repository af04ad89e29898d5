"""Timing our side and a peer's side in turns, so that both meet the same machine."""

import platform
import re
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple


def peer_cases(path, workload):
    """A peer is a Python file kept outside this repository, with `cases(workload) -> dict`."""
    return runpy.run_path(str(path))["cases"](workload) if path else {}


def compare(feature, size, sides, rounds=1, warm_up=0):
    """A row for each side after the first, which is ours. Each is a function of the round.

    A side that ran in a process of its own returns a `Measure`. For the others, the peak is how
    far this process grew.
    """
    found = {name: [] for name in sides}
    for number in range(warm_up + rounds):
        for name, side in sides.items():
            Path("/proc/self/clear_refs").write_text("5")
            before, began = _peak("self"), time.perf_counter()
            result = side(number)
            here = Measure(time.perf_counter() - began, max(_peak("self") - before, 0), "+")
            found[name].append(result if isinstance(result, Measure) else here)
    (_, ours), *others = (
        (
            name,
            max(own, key=lambda m: m.peak)._replace(
                seconds=median(m.seconds for m in own[warm_up:])
            ),
        )
        for name, own in found.items()
    )
    for name, theirs in others:
        row(feature, size, ours, name, theirs, f"{theirs.seconds / ours.seconds:.2f}")
    if not others:
        row(feature, size, ours, "", "", "")


class Measure(NamedTuple):
    seconds: float
    peak: float  # MB
    mark: str = ""
    printed: str = ""

    def __str__(self):
        shown = (
            f"{self.seconds:.2f} s" if self.seconds >= 0.9995 else f"{1000 * self.seconds:.3g} ms"
        )
        return f"{shown}, {self.mark}{self.peak:,.0f} MB"


def _peak(process):
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def machine():
    import torch

    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def command(arguments, watch=lambda: None, program=("-m", "seqcritic"), **options):
    """Run Python in a process of its own, and call `watch` meanwhile."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as messages:
        line = [sys.executable, *map(str, [*program, *arguments])]
        child = subprocess.Popen(line, stdout=printed, stderr=messages, **options)
        # A child's own rusage would count this process's memory, which it starts as a copy of.
        while child.poll() is None:
            peak = _peak(child.pid) or peak
            watch()
            time.sleep(0.005)
        seconds = time.perf_counter() - began
        printed.seek(0)
        messages.seek(0)
        if child.returncode:
            raise RuntimeError(messages.read())
        return Measure(seconds, peak, printed=printed.read())
