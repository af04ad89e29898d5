"""Flickr8k's captions as a folder of plain sentences: sentences.py FLICKR8K OUT

The splits are the photos' own. To keep validation quick, dev.txt has one caption of each photo.
"""

import sys
from pathlib import Path

from seqcritic.formats.dataset import read_dataset

splits, out = read_dataset(Path(sys.argv[1])).split().splits, Path(sys.argv[2])
out.mkdir(parents=True, exist_ok=True)
for split, name in [("train", "train"), ("validation", "dev"), ("test", "test")]:
    lines = [
        text
        for number, example in enumerate(splits[split])
        for text in ([example.references[number % 5]] if name == "dev" else example.references)
    ]
    (out / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines), "utf-8")
