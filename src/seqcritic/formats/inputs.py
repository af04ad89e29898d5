"""What `generate` is pointed at: photos, folders of photos, or lists of their names."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.files import TextFile
from seqcritic.formats.photos import SUFFIXES, PhotoFinder, photos_under


def read_inputs(inputs: Sequence[Path], images: Path | None, encoding: str) -> list[Example]:
    """In the order given. An id is the file name or, where names clash, the whole path."""
    if images and not any(_is_list(path) for path in inputs):
        raise InputError("--images says where the photos of a .txt list are, and none was given.")
    photos = [photo for path in inputs for photo in _photos(path, images, encoding)]
    clash = len({photo.name for photo in photos}) < len(set(photos))
    return [Example(photo.as_posix() if clash else photo.name, photo) for photo in photos]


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
