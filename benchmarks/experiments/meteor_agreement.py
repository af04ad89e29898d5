"""Compare METEOR with pycocoevalcap's, which needs Java. Each side runs its own tokenizer.

Usage: python -m benchmarks.experiments.meteor_agreement DATA_FOLDER

The matchers and the search were worked out on Flickr8k's training captions and on generated
text. Nothing that is scored here was used for that.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from pycocoevalcap.meteor.meteor import Meteor

import seqcritic
from benchmarks.experiments.tokenizer_agreement import java_tokenize, read_flickr, read_held_out
from benchmarks.timing import row
from seqcritic import coco


def read_rows(path, delimiter):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(filter(None, csv.reader(file, delimiter=delimiter)))[1:]


def with_nearest(texts):
    """These have no references, so each text gets the four that share most words with it."""
    bags = [set(text.lower().split()) for text in texts]
    groups = []
    for text, bag in zip(texts, bags, strict=True):
        overlaps = [len(bag & other) / len(bag | other) * (bag != other) for other in bags]
        groups.append([text, *(texts[n] for n in np.argsort(overlaps, stable=True)[-4:])])
    return groups


def corpora(data):
    """A name, and the systems under it. An item is an output followed by its references."""
    captions, texts = read_flickr(data, "dev", "test"), read_held_out(data)
    yield "Flickr8k dev + test", [[captions[n : n + 5] for n in range(0, len(captions), 5)]]
    for name in ("Multi30k val + test, English", "English-EWT dev + test"):
        yield name, [with_nearest(texts[name])]
    references = {}
    for source, text in read_rows(data / "e2e" / "testset_w_refs.csv", ","):
        references.setdefault(source, []).append(text)
    systems = [
        [
            [output, *group]
            for (_, output), group in zip(read_rows(path, "\t"), references.values(), strict=True)
        ]
        for path in sorted((data / "e2e-judged" / "outputs").glob("*.tsv"))
    ]
    yield f"E2E, {len(systems)} systems", systems


def java_tokenized(groups):
    lines = iter(java_tokenize([text for group in groups for text in group]))
    return {key: [" ".join(next(lines)) for _ in group] for key, group in enumerate(groups)}


def differences(groups, java):
    """Java's score ×100. Then, from raw text and on Java's tokens: the gap, and unequal items."""
    res = java_tokenized([group[:1] for group in groups])
    gts = java_tokenized([group[1:] for group in groups])
    expected, expected_items = java.compute_score(gts, res)
    raw = seqcritic.score([group[0] for group in groups], [group[1:] for group in groups], "meteor")
    found = [100 * expected]
    for corpus, items in (
        (raw.scores["meteor"] / 100, raw.per_item["meteor"] / 100),
        coco.Meteor().compute_score(gts, res),
    ):
        unequal = np.abs(np.subtract(items, expected_items)) > 1e-9
        found += [100 * abs(corpus - expected), unequal.sum()]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds Flickr8k, Multi30k, English-EWT and E2E")
    data, java = parser.parse_args().data, Meteor()
    row("Text", "Items", "Java", "Largest gap", "Unequal items", "Gap on Java's tokens", "Unequal")
    row("---", *["--:"] * 6)
    for name, systems in corpora(data):
        scores, *gaps = np.array([differences(groups, java) for groups in systems]).T
        cells = [" to ".join(f"{score:.2f}" for score in sorted({min(scores), max(scores)}))]
        for gap, unequal in (gaps[:2], gaps[2:]):
            cells += [f"{gap.max():.4f}", int(unequal.sum())]
        row(name, f"{sum(map(len, systems)):,}", *cells)


if __name__ == "__main__":
    main()
