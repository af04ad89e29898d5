"""Writing generated captions."""

import json
from collections.abc import Sequence
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats.example import Id
from seqcritic.formats.files import write_text

SUFFIXES = (".json", ".jsonl", ".txt")


def check_output_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise InputError(f"{path}: give --out a file name that ends in {', '.join(SUFFIXES)}.")


def write_outputs(path: Path, ids: Sequence[Id], captions: Sequence[str]) -> None:
    """COCO results as .json, the same rows as .jsonl, or bare lines as .txt."""
    # ASCII escapes, because COCO's own loader opens files in the platform's encoding.
    rows = [json.dumps({"image_id": i, "caption": c}) for i, c in zip(ids, captions, strict=True)]
    if path.suffix.lower() == ".json":
        write_text(path, "[\n" + ",\n".join(rows) + "\n]\n")
    else:
        lines = rows if path.suffix.lower() == ".jsonl" else captions
        write_text(path, "".join(f"{line}\n" for line in lines))
