"""Training on an idle machine, and beside a busy process on each core.

busy.py FOLDER ROUNDS [SPINCOUNT...]

`ours` leaves GOMP_SPINCOUNT to seqcritic. OpenMP's own default is 300000.
"""

import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.timing import command, row
from seqcritic.data.shapes import write_shapes
from seqcritic.runs.folder import RunFolder

RECIPE = """
score_test = false
model = { encoder = "built-in" }
[[stage]]
objective = "cross-entropy"
max_steps = 30
validate_every = 99
[[stage]]
objective = "self-critical"
max_steps = 10
validate_every = 99
"""


def seconds(data, count, busy):
    """Of both stages, with their validations."""
    environment = {key: value for key, value in os.environ.items() if key != "GOMP_SPINCOUNT"}
    environment |= {} if count == "ours" else {"GOMP_SPINCOUNT": count}
    loop = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(loop) for _ in os.sched_getaffinity(0) if busy]
    try:
        out = folder / f"run-{time.time_ns()}"
        command(["train", data, "--recipe", folder / "recipe.toml", "--out", out], env=environment)
    finally:
        for other in others:
            other.kill()
    return sum(result["seconds"] for result in RunFolder(out).results().values())


folder, rounds, counts = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or ["300000", "ours"]
data = write_shapes(folder / "data", 400)
(folder / "recipe.toml").write_text(RECIPE)
found = defaultdict(list)
for _ in range(rounds):
    for busy in (False, True):
        for count in counts:
            found[count, busy].append(seconds(data, count, busy))
floor = median(found[counts[0], False])
row("Spin count", "Idle", "Busy", f"Idle / {counts[0]}'s", "Busy / that")
for count in counts:
    idle, busy = (median(found[count, own]) for own in (False, True))
    row(count, f"{idle:.2f} s", f"{busy:.2f} s", f"{idle / floor:.3f}", f"{busy / floor:.2f}")
