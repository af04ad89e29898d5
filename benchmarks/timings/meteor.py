"""METEOR as a whole command beside pycocoevalcap's, and as a reward beside CIDEr-D.

Usage: python -m benchmarks.timings.meteor DATA_FOLDER

An image's first caption is the output. Its other four and one of the next image's are the
references. Peak memory leaves out Java's.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.experiments.tokenizer_agreement import read_flickr
from benchmarks.timing import command, compare, machine, row
from seqcritic.formats.example import Example
from seqcritic.io.writing import write_json
from seqcritic.metrics.tokenizer import tokenize
from seqcritic.rewards.base import Output
from seqcritic.rewards.metric import MetricReward

PYCOCOEVALCAP = """
import json, sys
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
meteor = Meteor()  # First, so that Java loads its table while the texts are tokenized.
res, gts = {}, {}
for row in json.load(open("a.json")): res[row["image_id"]] = [row]
for row in json.load(open("refs.json"))["annotations"]:
    gts.setdefault(row["image_id"], []).append(row)
gts, res = PTBTokenizer().tokenize(gts), PTBTokenizer().tokenize(res)
print(100 * meteor.compute_score(gts, res)[0])
"""
SCORE = ["score", "a.json", "--refs", "refs.json", "--metrics", "meteor", "--json"]
INPUTS, SAMPLES = 32, 5


def commands(folder, groups, rounds):
    rows = [[{"image_id": n, "caption": text} for text in group] for n, group in enumerate(groups)]
    write_json(folder / "a.json", [own[0] for own in rows])
    write_json(folder / "refs.json", {"annotations": [each for own in rows for each in own[1:]]})
    printed = {}

    def ours(cache, **variables):
        environment = os.environ | {"SEQCRITIC_CACHE": str(folder / cache)} | variables
        printed["ours"] = command(SCORE, cwd=folder, env=environment)
        return printed["ours"]

    def theirs(_):
        printed["theirs"] = command([], program=("-c", PYCOCOEVALCAP), cwd=folder)
        return printed["theirs"]

    items = f"{len(groups):,} items"
    ours("warm")
    compare("score", items, {"ours": lambda _: ours("warm"), "pycocoevalcap": theirs}, rounds)
    gap = json.loads(printed["ours"].printed)["scores"]["meteor"] - float(printed["theirs"].printed)
    assert abs(gap) < 0.02, gap
    compare("with an empty cache", items, {"ours": lambda _: ours("cold")})
    compiled = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    compare("which also compiles", items, {"ours": lambda _: ours("new", **compiled)})


def rewards(groups):
    """An image's samples are its first caption and those of the next four images."""
    examples = [Example(n, "", tuple(group[1:])) for n, group in enumerate(groups)]

    def side(name):
        reward = MetricReward(examples, {name: 1.0})

        def batch(number):
            places = range(INPUTS * number, INPUTS * (number + 1))
            outputs = [Output(texts[n + k], True) for n in places for k in range(SAMPLES)]
            reward(outputs, [examples[n] for n in places for _ in range(SAMPLES)])

        return batch

    texts = [" ".join(tokenize(group[0])) for group in groups]
    sides = {name: side(name) for name in ("meteor", "cider-d")}
    compare("reward", f"{INPUTS * SAMPLES} samples", sides, rounds=100, warm_up=20)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds flickr8k/")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    lines = read_flickr(arguments.data, "train")
    groups = [lines[n : n + 6] for n in range(0, len(lines) - 5, 5)]
    print(machine())
    row("METEOR", "Size", "Ours", "Peer", "Peer's", "Times as fast")
    row(*["---"] * 6)
    for size in (100, 5000):
        with tempfile.TemporaryDirectory() as folder:
            commands(Path(folder), groups[:size], arguments.rounds)
    rewards(groups)


if __name__ == "__main__":
    main()
