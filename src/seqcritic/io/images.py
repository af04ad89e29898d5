"""Finding photos on disk and opening them as a viewer would show them."""

import hashlib
import io
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from seqcritic.errors import InputError, some

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM")
# HEIC is here to be refused by name, and not passed over.
SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".jfif", ".heic",
)  # fmt: skip
MAX_PIXELS = 250_000_000
MAX_ASPECT = 32  # A processor that scales the short side up would make a line a mile long.


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def photos_under(folder: Path) -> Iterator[Path]:
    return files_under(folder, SUFFIXES)


def files_under(
    folder: Path, suffixes: tuple[str, ...], seen: set[Path] | None = None
) -> Iterator[Path]:
    """In name order. Links are followed, each once."""
    seen = set() if seen is None else seen
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for name in sorted(os.listdir(folder)):  # noqa: PTH208  # Sorting paths is ten times as slow.
        if name.startswith(".") or name == "__MACOSX":
            continue
        if name.lower().endswith(suffixes):
            yield folder / name
        elif (folder / name).is_dir():
            yield from files_under(folder / name, suffixes, seen)


def bare_name(name: str) -> str:
    """A photo's name without its folders and extension."""
    if is_photo_name(name):
        return name.replace("\\", "/").rpartition("/")[2].rpartition(".")[0]
    return name


def alias(name: int | str) -> str:
    """42, 0042, 42.JPG and val/0042.jpg may all mean one image. So may é in its two spellings."""
    short = bare_name(str(name))
    return short.lstrip("0") if short.isdigit() else unicodedata.normalize("NFC", short).casefold()


class PhotoFinder:
    """Turns the names that caption files use into paths below one folder."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of photos. Check the path.")
        self.folder = folder

    @cached_property
    def _by_alias(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in photos_under(self.folder):
            index[alias(path.name)].append(path)
        return index

    def find(self, name: str, place: str, near: Path | None = None) -> Path | None:
        """The photo at `name` from `near` or the folder, else the only one so named below it."""
        *parents, last = (typed := name.replace("\\", "/")).split("/")
        for base in (near, self.folder):
            # Path.is_file would raise on a name that is too long.
            if base is not None and os.path.isfile(os.path.join(base, typed)):  # noqa: PTH113, PTH118
                return base / typed
        found = self._by_alias.get(alias(last), [])
        # cats/1.jpg must not stand in for a missing dogs/1.jpg, nor 1.png for a missing 1.jpg.
        if parents and parents[-1] != ".":
            inside = [path for path in found if alias(path.parent.name) == alias(parents[-1])]
            found = inside or [path for path in found if path.parent == self.folder]
        if is_photo_name(last):
            found = [path for path in found if _kind(path.name) == _kind(last)]
        found = [path for path in found if last in (path.name, path.stem)] or found
        if len(found) > 1 and len({digest(path) for path in found}) > 1:
            raise InputError(
                f"{place}: {name} could be any of {some(found)}. "
                "Write its folder and its whole name, or point --images at the right one."
            )
        return found[0] if found else None


def _kind(name: str) -> str:
    return name.rpartition(".")[2].lower()


def digest(path: Path) -> bytes:
    """Sixteen bytes that stand for a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]


def open_photo(path: Path, at_least: int | None = None) -> Image:
    """An upright RGB picture. With `at_least`, a large one is shrunk towards that short side."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is below what some phones take.
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        with Image.open(path, formats=FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if at_least:
                file.draft("RGB", (at_least, at_least))
            image = _in_rgb(ImageOps.exif_transpose(file))
    except Image.DecompressionBombError:
        raise InputError(f"{path}: past the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a picture of a kind that is read, such as JPEG") from None
    except Exception as error:  # A damaged file can raise nearly anything in a decoder.
        raise InputError(f"{path}: {str(error) or 'out of memory'}") from None
    if at_least and min(image.size) >= 2 * at_least:
        image = image.reduce(min(image.size) // at_least)
    width, height = (min(side, MAX_ASPECT * min(image.size)) for side in image.size)
    return image if image.size == (width, height) else image.resize((width, height))


def _in_rgb(image: Image) -> Image:
    import numpy as np
    from PIL import Image

    # Pillow would clip 16 bits to white, and floats to black.
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        whole = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
        white = next((level for level in whole if values.max() <= level), values.max())
        image = Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def small_jpeg(path: Path, side: int) -> bytes:
    """A copy to show to others. It has no metadata, such as where the photo was taken."""
    photo, jpeg = open_photo(path, at_least=side), io.BytesIO()
    photo.thumbnail((side, side))
    photo.save(jpeg, "JPEG", quality=85, comment=b"")
    return jpeg.getvalue()
