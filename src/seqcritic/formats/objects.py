"""What CHAIR reads: a list of objects with their synonyms, and COCO's instance annotations."""

import re
from pathlib import Path, PurePath

from seqcritic.errors import InputError
from seqcritic.formats.example import Id, folded
from seqcritic.io.text import TextFile

_LAYOUT = "Write one object on each line, and its synonyms after it: dog, puppy, terrier"


def read_objects(path: Path) -> list[tuple[int, list[str]]]:
    """Each object's line, and its names."""
    file = TextFile(path)
    if file.suffix in (".json", ".jsonl"):
        raise InputError(f"{path}: the list of objects comes first, as text. {_LAYOUT}")
    objects = []
    for number, line in file.numbered_lines():
        # Spreadsheets separate cells in any of these ways, and may quote them.
        cells = (folded(cell).strip("\"' ") for cell in re.split("[,;\t，、]", line))
        names = list(filter(None, cells))
        if line.startswith("#") or not names:
            continue
        if odd := [name for name in names if re.search(r"^\d+(\W|$)|[:=|\[{]", name)]:
            raise file.error(number, f"{odd[0]!r} is no object's name. {_LAYOUT}")
        objects.append((number, names))
    if len(objects) < 2:
        raise InputError(f"{path}: lists fewer than two objects. {_LAYOUT}")
    return objects


def photo_key(key: Id) -> str:
    """The same for 42, "0042" and 0042.jpg."""
    stem = PurePath(str(key)).stem
    return stem.lstrip("0") if stem.isdigit() else stem


def read_instances(path: Path) -> dict[str, set[str]]:
    """The categories in each photo, under the keys of both its id and its file's name."""
    stored = TextFile(path).json()
    try:
        names = {category["id"]: folded(category["name"]) for category in stored["categories"]}
        by_id: dict[Id, set[str]] = {image["id"]: set() for image in stored["images"]}
        for annotation in stored["annotations"]:
            by_id[annotation["image_id"]].add(names[annotation["category_id"]])
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{path}: is not in the layout of COCO's instances_val2014.json, with images, "
            f"categories and annotations ({type(error).__name__}: {error})."
        ) from None
    named = [image for image in stored["images"] if image.get("file_name")]
    found = {photo_key(key): categories for key, categories in by_id.items()}
    return found | {photo_key(image["file_name"]): by_id[image["id"]] for image in named}
