"""`demo`: draws a data set, then trains on it as on any other."""

from pathlib import Path
from typing import Any

from filelock import FileLock

from seqcritic.api.training import train
from seqcritic.config.overrides import Overrides
from seqcritic.data.shapes import write_shapes
from seqcritic.defaults import DEMO_RUN
from seqcritic.io.cache import cache_folder
from seqcritic.progress import say
from seqcritic.version import __version__

PICTURES = 3000


def demo(
    out: str | Path = DEMO_RUN, overrides: Overrides = (), control: bool = False
) -> dict[str, dict[str, Any]]:
    """Run the whole job on drawn pictures, with no download, and return each stage's results."""
    folder = cache_folder() / f"demo-{__version__}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not any(folder.glob("*.jsonl")):  # The caption file is written last.
            say(f"Drawing {PICTURES:,} synthetic pictures.")
            write_shapes(folder, PICTURES)
    return train(folder, out, recipe="demo", overrides=overrides, control=control)
