"""Finding photos on disk and opening them as a viewer would show them."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from seqcritic.errors import InputError, some

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".jfif")


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def photos_under(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """Every photo below a folder, in name order. Links are followed, each once."""
    seen = set() if seen is None else seen
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if is_photo_name(path.name):
            yield path
        elif path.is_dir():
            yield from photos_under(path, seen)


class PhotoFinder:
    """Turns the names that caption files use into paths below one folder."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of photos. Check the path.")
        self.folder = folder

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in photos_under(self.folder):
            index[path.name].append(path)
            index[path.stem].append(path)
        return index

    def find(self, name: str, place: str, near: Path | None = None) -> Path | None:
        """The photo at `name` from `near` or the folder, else the only one so named below it."""
        relative = Path(name.replace("\\", "/"))
        for base in (near, self.folder):
            if base is not None and (base / relative).is_file():
                return base / relative
        found = self._by_name.get(relative.name, [])
        # cats/1.jpg must not stand in for a missing dogs/1.jpg.
        found = [
            path
            for path in found
            if len(relative.parts) == 1 or path.parent.name == relative.parent.name
        ] or [path for path in found if path.parent == self.folder]
        if len(found) > 1 and len({digest(path) for path in found}) > 1:
            raise InputError(
                f"{place}: {name} could be any of {some(found)}. "
                "Write its folder too, or point --images at the right one."
            )
        return found[0] if found else None


def digest(path: Path) -> bytes:
    """Sixteen bytes that stand for a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]


def open_photo(path: Path, at_least: int | None = None) -> "Image":
    """An upright RGB picture. With `at_least`, a JPEG may be decoded at a smaller size."""
    import numpy as np
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(path) as file:
            if at_least:
                file.draft("RGB", (at_least, at_least))
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = "not a picture" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{path}: {reason}") from None


def small_jpeg(path: Path, side: int) -> bytes:
    """A copy to show to others. It has no metadata, such as where the photo was taken."""
    photo, jpeg = open_photo(path, at_least=side), io.BytesIO()
    photo.thumbnail((side, side))
    photo.save(jpeg, "JPEG", quality=85, comment=b"")
    return jpeg.getvalue()
