"""Train text generators on what they are judged by."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqcritic.errors import InputError
from seqcritic.version import __version__

if TYPE_CHECKING:
    from seqcritic.api.conformance import check_policy
    from seqcritic.api.demo import demo
    from seqcritic.api.export import export
    from seqcritic.api.policies import pretrained
    from seqcritic.api.reporting import report
    from seqcritic.api.scoring import compare, score
    from seqcritic.api.studies import create_study, export_study, serve_study, summarize_study
    from seqcritic.api.trained import evaluate, generate, load
    from seqcritic.api.training import train

# OpenMP's threads wait for one another by spinning, for milliseconds. On a busy machine they spin
# on the very core that the awaited one needs. It reads this once, as torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
# oneDNN and PyTorch each keep kernels for the last 1,024 shapes. Texts bring new shapes at every
# step, and the kernels that linger between freed tensors keep gigabytes from being used again.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

__all__ = [
    "InputError",
    "__version__",
    "check_policy",
    "compare",
    "create_study",
    "demo",
    "evaluate",
    "export",
    "export_study",
    "generate",
    "load",
    "pretrained",
    "report",
    "score",
    "serve_study",
    "summarize_study",
    "train",
]

# Imported on first use, so that scoring and --help never wait for torch.
_MODULES = {
    "check_policy": "conformance",
    "compare": "scoring",
    "demo": "demo",
    "evaluate": "trained",
    "export": "export",
    "generate": "trained",
    "load": "trained",
    "pretrained": "policies",
    "report": "reporting",
    "score": "scoring",
    "train": "training",
    "create_study": "studies",
    "export_study": "studies",
    "serve_study": "studies",
    "summarize_study": "studies",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'seqcritic' has no attribute {name!r}")
    return getattr(import_module(f"seqcritic.api.{_MODULES[name]}"), name)
