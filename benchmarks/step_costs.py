"""Each method's step, in cross-entropy steps on the same batches: step_costs.py RUN..."""

import sys

from timing import machine, median_seconds, row
from workload import Workload

CASES = {
    "cross-entropy": ("cross-entropy", {}),
    "two-pass scheduled sampling": ("scheduled-sampling", {"gold": 0.75}),
    "sequential scheduled sampling": ("scheduled-sampling", {"gold": 0.75, "form": "sequential"}),
    "MIXER, 6 tokens forced": ("mixer", {"forced": 6}),
    "MIXER, none forced": ("mixer", {"forced": 0}),
    "beam optimization, K = 6": ("beam-optimization", {"beam_size": 6}),
}

print(machine())
row("Run", "Batch", *CASES)
for run in sys.argv[1:]:
    work = Workload(run, batch_size=None)
    steps = {name: work.step(objective, **keys) for name, (objective, keys) in CASES.items()}
    plain, *others = median_seconds(steps, rounds=12, warm_up=4).values()
    row(run, work.batch_size, f"{1000 * plain:.0f} ms", *(f"{t / plain:.2f}" for t in others))
