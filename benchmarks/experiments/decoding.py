"""What each decoder scores on a run's validation split: decoding.py RUN"""

import argparse
import time

import seqcritic
from benchmarks.timing import machine, row
from seqcritic.runs.folder import RunFolder

SETTINGS = [
    {"beam": 1},
    *({"beam": size, "length_penalty": a} for size in (3, 5) for a in (0.0, 0.5, 1.0)),
    {"beam": 10, "length_penalty": 0.5},
    {"beam": 3, "length_penalty": 0.5, "no_repeat": 3},
    {"beam": 10, "mbr": "cider-d"},
    *({"mbr": "cider-d", "samples": 32, "temperature": t} for t in (0.5, 1.0)),
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
run = parser.parse_args().run
stages = [seqcritic.load(run, stage) for stage in RunFolder(run).results()]

print(machine())
row("Decoding", *(f"{stage.stage}: CIDEr-D, BLEU-4, words, seconds" for stage in stages))
for settings in SETTINGS:
    cells = []
    for stage in stages:
        began = time.perf_counter()
        found = stage.evaluate("validation", **settings)
        values = found.scores["cider-d"], found.scores["bleu-4"], found.text["outputs"]["length"]
        cells += [f"{value:.1f}" for value in (*values, time.perf_counter() - began)]
    row(" ".join(f"{key}={value}" for key, value in settings.items()), *cells)
