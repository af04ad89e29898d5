"""What the registry knows of a metric, and what a metric may be built from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from seqcritic.formats.example import Example

if TYPE_CHECKING:
    from seqcritic.metrics.base import Metric, References
    from seqcritic.metrics.cider import Frequencies
    from seqcritic.models.hardware import Hardware

IMAGE_TEXT_MODEL = "google/siglip-base-patch16-224"


@dataclass(frozen=True)
class MetricSpec:
    path: str  # Of its class, as module:Name. Imported on first use, since some need torch.
    arguments: Mapping[str, Any] = field(default_factory=dict)
    options: tuple[str, ...] = ()  # The fields of `MetricOptions` that it reads.
    needs_references: bool = True
    needs_input: Literal["text", "photos", "any"] | None = None
    outputs: Literal["text", "trees", "any"] = "text"
    higher_is_better: bool = True
    fewest_words: int = 1  # Against shorter references, it scores every output 0.
    is_ratio: bool = False  # Of its two statistics: stored ones are scored without building it.
    is_custom: bool = False  # A user's function, which may read anything in its batch.

    @property
    def sign(self) -> int:
        """Times a score, so that more is better."""
        return 1 if self.higher_is_better else -1

    @property
    def metric_class(self) -> type["Metric"]:
        return resolve_name(self.path)


@dataclass(frozen=True)
class MetricOptions:
    tokenize: str | None = None  # sacreBLEU's. None: from the references
    frequencies: "Frequencies | None" = None  # CIDEr-D's. None: from the references
    image_text_model: str = IMAGE_TEXT_MODEL
    hardware: "Hardware | None" = None  # None: the best that there is
    training: bool = False
    estimator: Callable[[], Any] | None = None  # Loads a finished run's quality estimator.
    functions: Mapping[str, Any] = field(default_factory=dict)  # The user's, by name.
    models: dict[str, Any] = field(default_factory=dict)  # Loaded once, for all splits.


@dataclass(frozen=True)
class MetricContext:
    name: str
    references: "References"
    examples: Sequence[Example]  # One for each item of the references.
    options: MetricOptions
