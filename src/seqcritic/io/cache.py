"""The folder for what only saves time or questions, and may be deleted."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("SEQCRITIC_CACHE") or user_cache_path("seqcritic"))
