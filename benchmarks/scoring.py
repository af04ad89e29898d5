"""Whole scoring commands beside the tools that they replace: scoring.py FLICKR8K_FOLDER

Each image's first caption is the output. Its other four and one caption of the next image are
the references. Past Flickr8k's size, images repeat with their words' spellings changed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import row

from seqcritic.formats.alignment import read_references

PYCOCOEVALCAP = """
import json, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
res, gts = {}, {}
for row in json.load(open(sys.argv[1])): res[row["image_id"]] = [row]
for row in json.load(open(sys.argv[2]))["annotations"]:
    gts.setdefault(row["image_id"], []).append(row)
gts, res = PTBTokenizer().tokenize(gts), PTBTokenizer().tokenize(res)
cider, bleu = Cider().compute_score(gts, res)[0], Bleu(4).compute_score(gts, res, 0)[0]
values = [cider, *bleu, Rouge().compute_score(gts, res)[0]]
print(json.dumps([100 * value for value in values]))
"""


def write_corpus(folder, captions, size):
    groups = []
    for i in range(size):
        lap, image = divmod(i, len(captions))
        texts = [*captions[image], captions[(image + 1) % len(captions)][0]]
        groups.append([text.replace("e", "e" * (lap + 1)) for text in texts])
    references = [{"image_id": i, "caption": t} for i, g in enumerate(groups) for t in g[1:]]
    (folder / "refs.json").write_text(json.dumps({"annotations": references}))
    for name, place in (("a", 0), ("b", 1)):
        outputs = [{"image_id": i, "caption": group[place]} for i, group in enumerate(groups)]
        (folder / f"{name}.json").write_text(json.dumps(outputs))
    for place in range(6):
        (folder / f"{place}.txt").write_text("".join(group[place] + "\n" for group in groups))


def run(command, folder, rounds=3, **env):
    """Median seconds, peak megabytes and stdout."""
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *command],
            cwd=folder,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        out = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        times.append(time.perf_counter() - began)
    return statistics.median(times), usage.ru_maxrss / 1024, out


def show(name, ours, peer=None):
    beside = [f"{peer[0]:.2f} s, {peer[1]:.0f} MB", f"{peer[0] / ours[0]:.1f}×"] if peer else []
    row(name, f"{ours[0]:.2f} s, {ours[1]:.0f} MB", *beside)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("flickr8k", type=Path)
parser.add_argument("--sizes", type=int, nargs="+", default=[100, 5000, 50_000])
options = parser.parse_args()
captions = read_references(options.flickr8k, "utf-8")
SCORE = ["-m", "seqcritic", "score", "a.json", "--refs", "refs.json", "--json"]

for size in options.sizes:
    with tempfile.TemporaryDirectory() as scratch:
        folder, rounds = Path(scratch), 3 if size <= 5000 else 1
        write_corpus(folder, captions, size)
        peer = run(["-c", PYCOCOEVALCAP, "a.json", "refs.json"], folder, rounds)
        run(SCORE, folder, 1)
        ours = run(SCORE, folder, 5)
        show(f"score, {size:,} images", ours, peer)
        pairs = zip(json.loads(ours[2])["scores"].values(), json.loads(peer[2]), strict=True)
        row("largest difference in a score", f"{max(abs(a - b) for a, b in pairs):.1g}")
        if size == 5000:
            show("first run after install", run(SCORE, folder, 1, NUMBA_CACHE_DIR=scratch), peer)
            compare = ["-m", "seqcritic", "compare", "a.json", "b.json", "--refs", "refs.json"]
            show("compare, 10,000 resamples", run(compare, folder))
            files = [f"{place}.txt" for place in range(1, 6)]
            line = ["-m", "seqcritic", "score", "0.txt", *(f"--refs={file}" for file in files)]
            theirs = run(["-m", "sacrebleu", *files, "-i", "0.txt", "-m", "bleu", "chrf"], folder)
            show("sacrebleu and chrf", run([*line, "--metrics", "sacrebleu,chrf"], folder), theirs)
