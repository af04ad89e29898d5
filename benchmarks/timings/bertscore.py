"""BERTScore as a whole command, beside its makers' package. Both run in fp32.

Usage: python -m benchmarks.timings.bertscore DATA_FOLDER [--model NAME] [--layer N]

An image's first caption is the output, and its other four are the references.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.experiments.tokenizer_agreement import read_flickr
from benchmarks.timing import command, compare, machine

PEER = """
import sys, bert_score
outputs, *columns = (open(f"{n}.txt").read().splitlines() for n in range(5))
references = [list(each) for each in zip(*columns)]
print(bert_score.score(outputs, references, sys.argv[1], int(sys.argv[2]))[2].mean())
"""


def measure(folder, captions, model, layer):
    for place in range(5):
        (folder / f"{place}.txt").write_text("\n".join(captions[place::5]))
    line = ["score", "0.txt", *(f"--refs={n}.txt" for n in range(1, 5))]
    sides = {
        "ours": lambda _: command([*line, f"--metrics=bertscore@{model}@{layer}"], cwd=folder),
        "bert-score": lambda _: command([model, layer], program=("-c", PEER), cwd=folder),
    }
    compare("score", f"{len(captions) // 5:,} items", sides, warm_up=len(captions) <= 500)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds flickr8k/")
    parser.add_argument("--model", default="FacebookAI/roberta-base")
    parser.add_argument("--layer", type=int, default=10)
    arguments = parser.parse_args()
    captions = read_flickr(arguments.data, "test")
    print(machine())
    for size in (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), captions[: 5 * size], arguments.model, arguments.layer)


if __name__ == "__main__":
    main()
