"""What `generate` is pointed at: photos, folders or lists of them, or texts and their files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats import conllu
from seqcritic.formats.arrays import ArrayFinder, ArrayReader, name_of
from seqcritic.formats.captions import as_id, checked_text
from seqcritic.formats.example import Example
from seqcritic.formats.files import TextFile
from seqcritic.formats.parallel import check_words
from seqcritic.formats.photos import SUFFIXES, PhotoFinder, is_photo_name, photos_under
from seqcritic.formats.tasks import PARSING, Task

_TABLES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson")


def read_texts(inputs: Sequence[Path | str], task: Task, encoding: str) -> Iterator[Example]:
    """A string is a text, and a path a file of them. Ids count from 1, empty lines included."""
    found = (e for n, item in enumerate(inputs, 1) for e in _texts(item, n, task, encoding))
    for number, example in enumerate(found, 1):
        if task.constrained:
            check_words([example])
        yield Example(
            number, checked_text(example.text, example.place), (), example.place, example.columns
        )


def _texts(item: Path | str, number: int, task: Task, encoding: str) -> Iterable[Example]:
    if isinstance(item, str):
        return [Example(0, item, place=f"input {number}")]
    file = TextFile(item, encoding)
    if file.suffix == conllu.SUFFIX and task is PARSING:
        return conllu.stream_conllu(file, trees=False)
    if is_photo_name(item.name) or file.suffix in (*_TABLES, conllu.SUFFIX):
        raise InputError(f"{item}: this run reads plain text. Give a file with one input a line.")
    return (Example(0, line, place=f"{item}:{n}") for n, line in enumerate(file.stream(), 1))


def read_photos(inputs: Sequence[Path], images: Path | None, encoding: str) -> list[Example]:
    """In the order given. An id is the file name or, where names clash, the whole path."""
    if images and not any(_is_list(path) for path in inputs):
        raise InputError("--images says where the photos of a .txt list are, and none was given.")
    photos = [photo for path in inputs for photo in _photos(path, images, encoding)]
    clash = len({photo.name for photo in photos}) < len(set(photos))
    return [Example(photo.as_posix() if clash else photo.name, photo) for photo in photos]


def read_features(inputs: Sequence[Path], features: Path | None, encoding: str) -> list[Example]:
    """Folders, archives and files of features, or .txt lists of the images in `features`."""
    if bool(features) != any(map(_is_list, inputs)):
        raise InputError(
            "--features says where the images of a .txt list are. Give both or neither."
        )
    finder, sources = ArrayFinder(features) if features else None, []
    for path in inputs:
        if not (finder and _is_list(path)):
            sources += ArrayReader().sources(path)
            continue
        for number, name in TextFile(path, encoding).numbered_lines():
            if not (source := finder.find(name, f"{path}:{number}")):
                raise InputError(f"{path}:{number}: {features} has no image {name}. Correct it.")
            sources.append(source)
    return [Example(as_id(name_of(source)), source) for source in sources]


def _is_list(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


def _photos(path: Path, images: Path | None, encoding: str) -> Iterator[Path]:
    if path.is_dir():
        if not (photos := list(photos_under(path))):
            raise InputError(f"{path}: holds no photos ({', '.join(SUFFIXES)}). Check the path.")
        yield from photos
    elif not path.is_file():
        raise InputError(f"{path}: no such photo, folder or list. Check the path.")
    elif _is_list(path):
        file, finder = TextFile(path, encoding), PhotoFinder(images or path.parent)
        if not file.text.strip():
            raise InputError(f"{path}: names no photos. Write one on each line.")
        for number, name in file.numbered_lines():
            photo = finder.find(name, f"{path}:{number}") or Path(name)
            if not photo.is_file():
                raise file.error(
                    number, f"no photo {name} in {finder.folder}. Correct it, or use --images."
                )
            yield photo
    else:
        yield path
