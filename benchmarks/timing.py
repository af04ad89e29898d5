"""Timing our side and a peer's side in turns, so that both meet the same machine."""

import platform
import runpy
import statistics
import time


def peer_cases(path, workload):
    """A peer is a Python file kept outside this repository, with `cases(workload) -> dict`."""
    return runpy.run_path(str(path))["cases"](workload) if path else {}


def median_seconds(sides, rounds, warm_up):
    """`sides` maps a name to a function of the round's number."""
    times = {name: [] for name in sides}
    for number in range(warm_up + rounds):
        for name, side in sides.items():
            began = time.perf_counter()
            side(number)
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(each[warm_up:]) for name, each in times.items()}


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def machine():
    import torch

    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"
