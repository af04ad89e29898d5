"""Start-up, memory and step time on generated data of COCO's size and a million pairs.

scale.py FOLDER [captions] [pairs]
"""

import io
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.made_up import sentences
from benchmarks.timing import command, row
from seqcritic.runs.folder import RunFolder


def write_captions(folder, count):
    """Both sizes have about COCO's vocabulary, on which a step's time depends."""
    (folder / "annotations").mkdir(parents=True)
    texts, number = iter(sentences(5 * count, 9_500, 10.5, 1.0)), 0
    Image.new("RGB", (48, 48)).save(jpeg := io.BytesIO(), "JPEG")
    for split, size in [("train", count - count // 25), ("val", count // 25)]:
        (folder / f"{split}2017").mkdir()
        images = [{"id": n, "file_name": f"{n:012}.jpg"} for n in range(number, number + size)]
        rows = [{"image_id": i["id"], "caption": next(texts)} for i in images for _ in range(5)]
        for image in images:  # Bytes after a JPEG's end make each file differ.
            name = image["file_name"]
            (folder / f"{split}2017" / name).write_bytes(jpeg.getvalue() + name.encode())
        content = json.dumps({"images": images, "annotations": rows})
        (folder / f"annotations/captions_{split}2017.json").write_text(content)
        number += size


def write_pairs(folder, count):
    folder.mkdir(parents=True)
    for language in ("de", "en"):
        lines = sentences(count + 200, 100_000, 20, 1.3)
        (folder / f"train.{language}").write_text("\n".join(lines[200:]) + "\n")
        (folder / f"dev.{language}").write_text("\n".join(lines[:200]) + "\n")


KINDS = {
    "captions": (
        write_captions,
        [6_000, 123_000],
        "--set model.encoder=built-in --set model.grid=4 --set model.min_count=1",
    ),
    "pairs": (write_pairs, [29_000, 1_000_000], "--source de --target en"),
}
STEPS = 12


def measure(data, out, options):
    """From the command's start to each stage's first step, its steps, and its peak memory."""
    recipe = out.with_suffix(".toml")
    stage = f"[[stage]]\nobjective = '{{}}'\nmax_steps = {STEPS}\n".format
    recipe.write_text(
        "decoding = { max_length = 12, beam_size = 1 }\n"
        + stage("cross-entropy")
        + stage("self-critical")
    )
    log, seen = RunFolder(out).log_file, []

    def watch():
        seen.extend(
            [time.monotonic()] * (len(RunFolder(out).log()) - len(seen) if log.exists() else 0)
        )

    began = time.monotonic()
    peak = command(["train", data, "--out", out, "--recipe", recipe, *options], watch).peak
    steps = [1000 * statistics.median(np.diff(seen[i : i + STEPS - 1])) for i in (0, STEPS)]
    starts = seen[0] - began, seen[STEPS] - seen[STEPS - 1]
    return [*(f"{s:.0f} s" for s in starts), *(f"{s:.0f} ms" for s in steps), f"{peak:,.0f} MB"]


root = Path(sys.argv[1])
row("Data", "Size", "To the first step", "Between stages", "Cross-entropy", "Self-critical", "Peak")
for kind in sys.argv[2:] or KINDS:
    write, sizes, options = KINDS[kind]
    for size in sizes:
        data, out = root / f"{kind}-{size}", root / f"run-{time.time_ns()}"
        if not data.exists():
            write(data, size)
            if kind == "captions":  # To fill the cache.
                time.sleep(3)
                row(
                    kind,
                    f"{size:,}, with no cache",
                    *measure(data, root / f"first-{size}", options.split()),
                )
        row(kind, f"{size:,}", *measure(data, out, options.split()))
