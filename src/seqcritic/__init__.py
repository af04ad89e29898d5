"""Train text generators on what they are judged by."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqcritic.errors import InputError
from seqcritic.version import __version__

if TYPE_CHECKING:
    from seqcritic.api.demo import demo as demo
    from seqcritic.api.models import evaluate as evaluate
    from seqcritic.api.models import export as export
    from seqcritic.api.models import generate as generate
    from seqcritic.api.models import load as load
    from seqcritic.api.models import pretrained as pretrained
    from seqcritic.api.reporting import report as report
    from seqcritic.api.reporting import table as table
    from seqcritic.api.scoring import compare as compare
    from seqcritic.api.scoring import score as score
    from seqcritic.api.studies import create_study as create_study
    from seqcritic.api.studies import export_study as export_study
    from seqcritic.api.studies import serve_study as serve_study
    from seqcritic.api.studies import summarize_study as summarize_study
    from seqcritic.api.training import train as train
    from seqcritic.data.vocabulary import Vocabulary as Vocabulary
    from seqcritic.formats.example import Example as Example
    from seqcritic.inference.model import TrainedModel as TrainedModel
    from seqcritic.metrics.scoring import Scores as Scores
    from seqcritic.metrics.tokenizer import detokenize as detokenize
    from seqcritic.metrics.tokenizer import tokenize as tokenize
    from seqcritic.models.plain import PlainPolicy as PlainPolicy
    from seqcritic.models.policy import Policy as Policy
    from seqcritic.objectives.base import Chunk as Chunk
    from seqcritic.objectives.base import Objective as Objective
    from seqcritic.objectives.base import Progress as Progress
    from seqcritic.objectives.baselines import Baseline as Baseline
    from seqcritic.objectives.baselines import Critic as Critic
    from seqcritic.objectives.baselines import Estimate as Estimate
    from seqcritic.objectives.beam_optimization import BeamOptimization as BeamOptimization
    from seqcritic.objectives.cross_entropy import CrossEntropy as CrossEntropy
    from seqcritic.objectives.cross_entropy import references_of as references_of
    from seqcritic.objectives.losses import token_log_probs as token_log_probs
    from seqcritic.objectives.mixer import Mixer as Mixer
    from seqcritic.objectives.off_policy import OffPolicy as OffPolicy
    from seqcritic.objectives.scheduled_sampling import ScheduledSampling as ScheduledSampling
    from seqcritic.objectives.self_critical import SelfCritical as SelfCritical
    from seqcritic.rewards.metric import MetricReward as MetricReward
    from seqcritic.search.conformance import check_policy as check_policy
    from seqcritic.search.constraints import Stateless as Stateless

# OpenMP's threads wait for one another by spinning, for milliseconds. On a busy machine they spin
# on the very core that the awaited one needs. It reads this once, as torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
# oneDNN and PyTorch each keep kernels for the last 1,024 shapes. Texts bring new shapes at every
# step, and the kernels that linger between freed tensors keep gigabytes from being used again.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

# Imported on first use, so that scoring and --help never wait for torch.
_NAMES = {
    "api.demo": ["demo"],
    "api.models": ["evaluate", "export", "generate", "load", "pretrained"],
    "api.reporting": ["report", "table"],
    "api.scoring": ["compare", "score"],
    "api.studies": ["create_study", "export_study", "serve_study", "summarize_study"],
    "api.training": ["train"],
    "data.vocabulary": ["Vocabulary"],
    "formats.example": ["Example"],
    "inference.model": ["TrainedModel"],
    "metrics.scoring": ["Scores"],
    "metrics.tokenizer": ["detokenize", "tokenize"],
    "models.plain": ["PlainPolicy"],
    "models.policy": ["Policy"],
    "objectives.base": ["Chunk", "Objective", "Progress"],
    "objectives.baselines": ["Baseline", "Critic", "Estimate"],
    "objectives.beam_optimization": ["BeamOptimization"],
    "objectives.cross_entropy": ["CrossEntropy", "references_of"],
    "objectives.losses": ["token_log_probs"],
    "objectives.mixer": ["Mixer"],
    "objectives.off_policy": ["OffPolicy"],
    "objectives.scheduled_sampling": ["ScheduledSampling"],
    "objectives.self_critical": ["SelfCritical"],
    "rewards.metric": ["MetricReward"],
    "search.conformance": ["check_policy"],
    "search.constraints": ["Stateless"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = ["InputError", "__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'seqcritic' has no attribute {name!r}")
    return getattr(import_module(f"seqcritic.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
