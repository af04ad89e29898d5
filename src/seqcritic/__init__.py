"""Train text generators on what they are judged by."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqcritic.errors import InputError
from seqcritic.version import __version__

if TYPE_CHECKING:
    from seqcritic.api.demo import demo
    from seqcritic.api.reporting import report
    from seqcritic.api.scoring import compare, score
    from seqcritic.api.trained import evaluate, generate, load
    from seqcritic.api.training import train

__all__ = [
    "InputError",
    "__version__",
    "compare",
    "demo",
    "evaluate",
    "generate",
    "load",
    "report",
    "score",
    "train",
]

# Imported on first use, so that scoring and --help never wait for torch.
_MODULES = {
    "compare": "scoring",
    "demo": "demo",
    "evaluate": "trained",
    "generate": "trained",
    "load": "trained",
    "report": "reporting",
    "score": "scoring",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'seqcritic' has no attribute {name!r}")
    return getattr(import_module(f"seqcritic.api.{_MODULES[name]}"), name)
