"""What the registry knows of a metric, and what a metric may be built from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, Self

from seqcritic.errors import InputError
from seqcritic.formats.example import Example

if TYPE_CHECKING:
    from seqcritic.metrics.base import Metric, References
    from seqcritic.metrics.cider import Frequencies
    from seqcritic.models.hardware import Hardware

IMAGE_TEXT_MODEL = "google/siglip-base-patch16-224"


@dataclass(frozen=True)
class Parameter:
    """What a user writes after a metric's name and an @, as in bertscore@roberta-base."""

    key: str  # Of the argument that its class gets.
    is_required: bool = False
    choices: tuple[str, ...] = ()
    repeats: bool = False  # It takes all that are left, as a tuple.

    @property
    def usage(self) -> str:
        shown = f"@{'|'.join(self.choices) or self.key.upper()}{'...' if self.repeats else ''}"
        return shown if self.is_required else f"[{shown}]"


@dataclass(frozen=True)
class MetricSpec:
    path: str  # Of its class, as module:Name. Imported on first use, since some need torch.
    arguments: Mapping[str, Any] = field(default_factory=dict)
    parameters: tuple[Parameter, ...] = ()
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
    def metric_class(self) -> type[Metric]:
        return resolve_name(self.path)

    def given(self, name: str, values: Sequence[str]) -> Self:
        """With `values` for its parameters. An argument takes the place of an option so named."""
        usage = name + "".join(parameter.usage for parameter in self.parameters)
        misfit = InputError(f"{'@'.join([name, *values])}: write it as {usage}")
        arguments: dict[str, Any] = {}
        left = list(values)
        for parameter in self.parameters:
            if parameter.repeats:
                arguments[parameter.key], left = tuple(left), []
            elif left:
                arguments[parameter.key] = value = left.pop(0)
                if parameter.choices and value not in parameter.choices:
                    raise misfit
            elif parameter.is_required:
                raise misfit
        if left or not all(values):
            raise misfit
        options = tuple(option for option in self.options if option not in arguments)
        return replace(self, arguments={**self.arguments, **arguments}, options=options)


@dataclass(frozen=True)
class MetricOptions:
    tokenize: str | None = None  # sacreBLEU's. None: from the references
    frequencies: Frequencies | None = None  # CIDEr-D's. None: from the references
    image_text_model: str = IMAGE_TEXT_MODEL
    hardware: Hardware | None = None  # None: the best that there is
    training: bool = False
    estimator: Callable[[], Any] | None = None  # Loads a finished run's quality estimator.
    functions: Mapping[str, Any] = field(default_factory=dict)  # The user's, by name.
    models: dict[str, Any] = field(default_factory=dict)  # Loaded once, for all splits.


@dataclass(frozen=True)
class MetricContext:
    name: str
    references: References
    examples: Sequence[Example]  # One for each item of the references.
    options: MetricOptions
    arguments: Mapping[str, Any]  # Its entry's, and what the user wrote after its name.
