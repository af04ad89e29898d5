"""A recipe: a model and a list of stages. It is frozen, and `resolve` alone makes changed ones."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from seqcritic.data.inputs import InputStore
from seqcritic.metrics.registry import check_metrics, metric_names, needs_references
from seqcritic.metrics.spec import IMAGE_TEXT_MODEL, MetricOptions
from seqcritic.metrics.translation import Tokenize
from seqcritic.models.hardware import Hardware, Precision
from seqcritic.models.hub import ModelName
from seqcritic.objectives.stage import Stage
from seqcritic.search.decoding import Decoding
from seqcritic.settings import Settings
from seqcritic.sources.base import ModelSource
from seqcritic.tasks.base import Task
from seqcritic.tasks.reader import DataReader
from seqcritic.tasks.registry import TASKS

SECTIONS = ("data", "model", "decoding")
Tracker = Literal["tensorboard", "wandb"]


def _known_task(name: str) -> str:
    if name not in TASKS:
        raise ValueError(f"should be one of {', '.join(TASKS)}, not {name!r}")
    return name


def _listed(names: Any) -> list[str]:
    if names == []:  # As a run with no references stores it.
        return []
    return metric_names(map(str, names) if isinstance(names, list) else str(names))


class General(Settings):
    task: Annotated[str, AfterValidator(_known_task)]
    seed: int = Field(default=0, ge=0)
    device: str = "auto"
    precision: Precision = "auto"
    score_test: bool = True
    metrics: Annotated[list[str], BeforeValidator(_listed)]
    tokenize: Tokenize | None = None  # sacreBLEU's. None: from the data
    image_text_model: ModelName = IMAGE_TEXT_MODEL
    trackers: Annotated[
        list[Tracker], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)
    ] = Field(default_factory=list)


class Data(Settings):
    split_seed: int = 0
    max_missing: float | None = Field(default=None, ge=0, le=1)
    max_tokens: int | None = Field(default=None, ge=2, le=32_768)

    def for_task(self, task: Task) -> Self:
        among = ["max_missing", "max_tokens"]
        return self.changed(**self.only_for(f"the {task.name} task", task.data_keys, among))


@dataclass(frozen=True)
class Recipe:
    general: General
    data: Data
    model: ModelSource
    decoding: Decoding
    stages: tuple[Stage, ...]
    # The keys that were written out: the top level's under "", each section's, then each stage's.
    given: Mapping[str, Mapping[str, Any]]

    @property
    def task(self) -> Task:
        return TASKS[self.general.task]

    @property
    def input_kind(self) -> type[InputStore]:
        return self.model.input_kind(self.task)

    @property
    def given_in_stages(self) -> list[Mapping[str, Any]]:
        return list(self.given.values())[1 + len(SECTIONS) :]

    @property
    def metrics(self) -> list[str]:
        """Those asked for, and any that a stage trains or chooses by."""
        names = [*self.general.metrics, *(name for stage in self.stages for name in stage.metrics)]
        return list(dict.fromkeys(names))

    @property
    def all_metrics(self) -> list[str]:
        return [*self.metrics, *self.decoding.metrics]

    @property
    def needs_references(self) -> bool:
        """The task's own metrics are reported only where there are some."""
        asked = self.general.metrics if "metrics" in self.given[""] else []
        return needs_references(asked) or any(stage.needs_references for stage in self.stages)

    @property
    def reader(self) -> DataReader:
        max_missing = self.data.max_missing or 0.0
        return DataReader(self.task, self.data.split_seed, max_missing, self.needs_references)

    def check_metrics(self, names: Iterable[str]) -> None:
        check_metrics(names, self.input_kind.kind, self.task.outputs, self.task.goal)

    def check_decoding(
        self, decoding: Decoding, beam_optimized: bool, asked: Collection[str] = ()
    ) -> None:
        if self.task.constrained:
            decoding.check_unlimited(self.task.name)
        if beam_optimized:
            decoding.check_raw_scores(asked)

    def metric_options(self, hardware: Hardware, **more: Any) -> MetricOptions:
        keys = self.general.model_dump(include={"tokenize", "image_text_model"})
        return MetricOptions(**keys | more, hardware=hardware)

    def as_dict(self) -> dict[str, Any]:
        def table(settings: Settings) -> dict[str, Any]:
            return settings.model_dump(mode="json", exclude_none=True)

        sections = {name: table(getattr(self, name)) for name in SECTIONS}
        return table(self.general) | sections | {"stage": list(map(table, self.stages))}

    def flat(self) -> dict[str, Any]:
        """Every setting under the name that --set gives it."""
        values = self.as_dict()
        tables = {name: values.pop(name) for name in SECTIONS}
        tables |= {stage["name"]: stage for stage in values.pop("stage")}
        values["stages"] = [stage.name for stage in self.stages]
        return values | {f"{name}.{key}": t[key] for name, t in tables.items() for key in t}
