"""Readers on mangled files may refuse them, and may not crash: fuzzing.py SECONDS"""

import io
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
from PIL import Image

from reading import CAPTIONS, TEXT, align, load_corpus, load_dataset, load_unreferenced
from seqcritic.config.draft import BUILT_IN, load_recipe
from seqcritic.errors import InputError
from seqcritic.formats.conllu import conllu_text, read_conllu
from seqcritic.formats.corpus import kind_of
from seqcritic.formats.layouts import USUAL
from seqcritic.formats.ratings import read_ratings
from seqcritic.formats.references import open_references
from seqcritic.io.arrays import ArrayReader
from seqcritic.io.images import open_photo
from seqcritic.io.text import TextFile
from seqcritic.metrics.tokenizer import detokenize, tokenize

NAMES = [f"{number}.jpg" for number in range(8)]
PIECES = [
    *'",;|\t\n\r#{}[]:=._-/\\ 019é中\ufeff\u2028\x85²',
    *("null", "true", "1e999", "NaN", '""', "[]", "{}", "-1", "\\ud800", "\\u0000", "x" * 300),
]
VALUES = [None, True, -1, 0.5, 10**30, "", " ", "\0", "\ud800", [], [[]], [None], {}, {"raw": 1}]


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def table(path):
    kind_of(path)
    return [
        lambda: load_dataset(path),
        lambda: load_corpus(path, TEXT),
        lambda: load_unreferenced(path, CAPTIONS),
        lambda: load_unreferenced(path, TEXT),
        lambda: align(path, [path]),
        lambda: open_references([path], USUAL, None, []).of_all_items(),
        lambda: read_ratings(path, True),
    ]


def trees(path):
    def again():
        found = read_conllu(TextFile(path))
        return conllu_text(found, [example.references[0] for example in found])

    return [again]


def arrays(path):
    reader = ArrayReader()
    return [lambda: list(map(reader.read, reader.sources(path)))]


def words(path):
    return [lambda: detokenize(tokenize(path.read_bytes().decode(errors="replace")))]


def seeds():
    """By file name: a sound content, and how to read it."""
    rows = [
        {
            "image": n,
            "source": f"s {n}",
            "caption": 'a "b", c',
            "target": "t",
            "rating": i % 2,
            "split": "",
        }
        for i, n in enumerate(NAMES)
    ]
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    book = openpyxl.Workbook()
    for row in cells:
        book.active.append(row)
    coco = {
        "images": [{"id": i, "file_name": n} for i, n in enumerate(NAMES)],
        "annotations": [{"image_id": i, "caption": "a"} for i in range(8)],
    }
    karpathy = [{"filename": n, "split": "train", "sentences": [{"tokens": ["a"]}]} for n in NAMES]
    line = "{}\tw\t_\t_\t_\t_\t{}\tdep\t_\t_\n".format
    picture, exif = Image.effect_noise((24, 16), 50).convert("RGB"), Image.Exif()
    exif[0x0112] = 6
    found = {
        "a.tsv": ("\n".join("\t".join(map(str, row)) for row in cells), table),
        "a.csv": (
            "image,caption,rating\n" + "".join(f'{n},"a ""b""\nc",{n[0]}\n' for n in NAMES),
            table,
        ),
        "a.txt": ("".join(f"{n}#0\ta dog\n" for n in NAMES), table),
        "a.jsonl": ("\n".join(map(json.dumps, rows)), table),
        "rows.json": (rows, table),
        "coco.json": (coco, table),
        "karpathy.json": ({"images": karpathy}, table),
        "named.json": (dict.fromkeys(NAMES, ("a", "b")), table),
        "a.xlsx": (saved(book.save), table),
        "a.conllu": (
            f"# a\n{line('1-2', '_')}{line(1, 2)}{line(2, 0)}{line('2.1', '_')}\n" * 2,
            trees,
        ),
        "a.toml": ((BUILT_IN / "demo.toml").read_text(), lambda p: [lambda: load_recipe(p)]),
        "a.npy": (saved(lambda f: np.save(f, np.ones((2, 3)))), arrays),
        "a.npz": (saved(lambda f: np.savez(f, features=np.ones((2, 2, 3)), ids=[4, 5])), arrays),
        "words": ("Mr. O'Neil's (U.S.) e-mail: a@b.c, $1,000.50 -- isn't “it”… 3/4 :)", words),
    }
    for kind in ("jpeg", "png", "webp", "tiff", "gif"):
        content = saved(lambda f, kind=kind: picture.save(f, kind, exif=exif))
        found[f"p.{kind}"] = content, lambda p: [lambda: open_photo(p, 8)]
    return found


def mangled(content, chance):
    if not isinstance(content, str | bytes):  # JSON that parses, with a wrong value somewhere.
        content = parent = json.loads(json.dumps(content))
        while True:
            key = chance.choice(range(len(parent)) if isinstance(parent, list) else list(parent))
            if not (isinstance(parent[key], list | dict) and chance.random() < 0.85):
                break
            parent = parent[key]
        parent[key] = chance.choice(VALUES)
        if chance.random() < 0.7:
            return json.dumps(content).encode()
        content = json.dumps(content)
    text, content = (
        isinstance(content, str),
        content.encode() if isinstance(content, str) else content,
    )
    for _ in range(chance.randint(1, 3)):
        at, piece = chance.randint(0, len(content)), chance.choice(PIECES).encode()
        gone = chance.choice([0, 0, 1, 1, 5, 40, 10**6])
        if not text or chance.random() < 0.05:
            piece, gone = chance.randbytes(1), chance.choice([1] * 9 + [10**6])
        content = content[:at] + piece + content[at + gone :]
    return content


def fuzz(folder, going):
    """Counts of what was read and refused, and one input for each distinct crash."""
    for name in NAMES:
        (folder / name).write_text(name)
    chance, counts, crashes, files = random.Random(0), Counter(), {}, seeds()
    while going(counts["files"]):
        for name, (content, readers) in files.items():
            (folder / name).write_bytes(data := mangled(content, chance))
            counts["files"] += 1
            calls = [lambda: calls.extend(readers(folder / name))]  # noqa: B023
            for call in calls:
                try:
                    with warnings.catch_warnings(action="ignore"):
                        call()
                    counts["read"] += call is not calls[0]
                except InputError as error:
                    counts["refused"] += 1
                    if str(folder) not in str(error) and name != "a.toml":
                        crashes.setdefault(f"no place: {str(error)[:30]}", (name, data))
                except Exception as error:
                    frame = traceback.extract_tb(error.__traceback__)[-1]
                    crashes.setdefault(
                        f"{frame.filename}:{frame.lineno} {type(error)}", (name, data)
                    )
    return counts, crashes


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        counts, crashes = fuzz(Path(scratch), lambda _: time.monotonic() < end)
    print(dict(counts), *(f"{key}\n    {found!r:.400}" for key, found in crashes.items()), sep="\n")
    sys.exit(bool(crashes))
