"""Parts of small data sets that are laid out as published ones are."""

from pathlib import Path

from tables import NAMES, repeated

SMALL = ["model.width=16", "model.layers=1", "cross-entropy.max_steps=3"]


def photos(folder="."):
    Path(folder).mkdir(exist_ok=True)
    for name in NAMES:
        Path(folder, name).write_text(name)


def every(dataset):
    return [example for split in dataset.splits.values() for example in split]


def rows(split):
    return [row | {"mr": f"{split} {row['mr']}"} for row in repeated()]
