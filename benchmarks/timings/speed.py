"""Every feature's time and peak memory, beside a peer or a floor, as one table.

speed.py FLICKR8K --runs RUN... [--models NAME...] [--peer TASK=FILE]... [--only PART...]

Each run needs a cross-entropy stage, and the first must be a captioner. It measures on Linux.
"""

import argparse
from pathlib import Path

from benchmarks.timing import machine, row
from benchmarks.timings import (
    speed_commands,
    speed_decoding,
    speed_pretrained,
    speed_scoring,
    speed_steps,
)

PARTS = {
    "steps": speed_steps.objectives,
    "peer-steps": speed_steps.beside_peers,
    "decoding": speed_decoding.measure,
    "scoring": speed_scoring.measure,
    "commands": speed_commands.measure,
    "pretrained": speed_pretrained.decoding,
    "rloo": speed_pretrained.steps,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("flickr8k", type=Path)
parser.add_argument("--runs", nargs="+", required=True)
parser.add_argument("--models", nargs="+", default=[])
parser.add_argument("--peer", action="append", default=[], type=lambda text: text.split("=", 1))
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
options = parser.parse_args()

print(machine())
row("Feature", "Input", "Ours", "Beside", "Its time and peak", "Its time / ours")
for name in options.only:
    PARTS[name](options)
