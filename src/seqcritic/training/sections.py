"""A recipe's top-level keys, [data] and [model]."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from seqcritic.data.precomputed import PRECOMPUTED
from seqcritic.formats.tasks import CAPTIONS, TASKS, TEXT, Task
from seqcritic.metrics.registry import metric_names
from seqcritic.metrics.spec import IMAGE_TEXT_MODEL
from seqcritic.metrics.translation import Tokenize
from seqcritic.models.hardware import Precision
from seqcritic.models.hub import ModelName
from seqcritic.settings import Settings
from seqcritic.training.trackers import Tracker


def _listed(names: Any) -> list[str]:
    if names == []:  # As a run with no references stores it.
        return []
    return metric_names(map(str, names) if isinstance(names, list) else str(names))


class General(Settings):
    task: Literal["captions", "text", "word-ordering", "parsing"]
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


class TaskSettings(Settings):
    """Some of its keys are for some tasks only."""

    def keys_for(self, task: Task) -> dict[str, Any]:
        raise NotImplementedError

    def fit_to(self, task: Task) -> None:
        among = {key for other in TASKS.values() for key in type(self)().keys_for(other)}
        self.only_for(f"the {task.name} task", self.keys_for(task), among)


class Data(TaskSettings):
    split_seed: int = 0
    max_missing: float | None = Field(default=None, ge=0, le=1)
    max_tokens: int | None = Field(default=None, ge=2, le=32_768)

    def keys_for(self, task: Task) -> dict[str, Any]:
        return {"max_missing": 0.02} if task is CAPTIONS else {"max_tokens": 256}


class Model(TaskSettings):
    kind: Literal["transformer", "lstm"] = "transformer"
    encoder: ModelName | None = None
    grid: int | None = Field(default=None, ge=1, le=32)
    encoder_layers: int | None = Field(default=None, ge=1)
    layers: int | None = Field(default=None, ge=1)
    width: int = Field(default=256, ge=2)
    heads: int = Field(default=4, ge=1)
    feedforward: int | None = Field(default=None, ge=1)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    min_count: int | None = Field(default=None, ge=1)  # None: from the data
    subwords: int | None = Field(default=None, ge=1, le=1_000_000)

    def keys_for(self, task: Task) -> dict[str, Any]:
        if task is CAPTIONS and self.encoder == PRECOMPUTED:
            return {"encoder": PRECOMPUTED, "min_count": None}
        if task is CAPTIONS:
            return {"encoder": "google/siglip2-base-patch16-224", "grid": 7, "min_count": None}
        own = {"subwords": 8000} if task is TEXT else {"min_count": None}
        return {"encoder_layers": self.layers, **own}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        lstm = self.kind == "lstm"
        own = {"layers": 2} if lstm else {"layers": 3, "feedforward": 4 * self.width}
        self.only_for(f"the {self.kind}", own, among=["layers", "feedforward"])
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide width {self.width}. Change one")
        return self
