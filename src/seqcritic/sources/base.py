"""The model-source seam: a recipe's [model], and how its policy is built, stored and exported."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor

from seqcritic.data.inputs import InputStore
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.models.hardware import Hardware
from seqcritic.plugins import Plugin
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.manifest import Pin
from seqcritic.runs.source import DataSource
from seqcritic.search.decoding import Decoding
from seqcritic.settings import Pluggable
from seqcritic.tasks.base import Defaults, Task
from seqcritic.tasks.fitting import Fitted

Weights = dict[str, Tensor]
Shape = tuple[int, ...]  # Of one input's features; empty if there are none, or it is not known.


class ModelSource(Pluggable):
    """A policy is a torch module here, and a tokenizer also has `words` and `save(run)`."""

    is_trained: ClassVar[bool] = False  # Before the first stage.
    recipe: ClassVar[str | None] = None  # The usual one, in the place of the task's.
    weightless_keys: ClassVar[tuple[str, ...]] = ("dropout",)  # The same weights suit any value.

    @classmethod
    def task_for(cls, keys: Mapping[str, Any], run: RunFolder) -> Task | None:
        """If the model decides it."""
        return None

    @classmethod
    def keys_for(cls, data: DataSource) -> dict[str, Any]:
        return {}

    def inherited_keys(self) -> dict[str, Any]:
        """Those that a recipe which starts from this model is read with."""
        return self.model_dump(exclude_none=True)

    def check_started_from(self, name: str) -> None:
        """`--from` named a model, and the recipe must not name another."""

    def defaults(self) -> Defaults:
        """For the other tables of its recipe."""
        return {}

    def for_task(self, task: Task) -> Self:
        """With the keys that the task reads filled in. Raises ValueError for the others."""
        return self

    def with_prompt(self, prompt: str) -> Self | None:
        """None if it reads none."""
        return None

    def with_class(self, given: Plugin | None, run: RunFolder) -> Self:
        """A stored run's, with the class that the user has now named."""
        if given:
            raise InputError(f"--model has no effect on {run.path}, whose model is not your own.")
        return self

    def starting_tokenizer(
        self, task: Task, run: RunFolder, origin: RunFolder | None
    ) -> tuple[Self, Any]:
        """None if the data is to give it; and the keys that follow from it."""
        raise NotImplementedError

    def stored_tokenizer(self, task: Task, run: RunFolder) -> Any:
        raise NotImplementedError

    def pin(self, tokenizer: Any) -> Pin | None:
        return None

    def fit(self, task: Task, fitted: Fitted, grow: bool) -> None:
        """With `grow`, the examples are new to the tokenizer."""
        raise NotImplementedError

    def check_examples(self, tokenizer: Any, examples: Sequence[Example]) -> None:
        """Can it read their inputs?"""

    def check_room(
        self, fitted: Fitted, held_out: Sequence[Example], longest: int, generates: bool
    ) -> None:
        """For outputs of this length, on held-out inputs and, if training `generates`, on all."""

    def input_kind(self, task: Task) -> type[InputStore]:
        return task.inputs

    def open_inputs(
        self, task: Task, hardware: Hardware, earlier: RunFolder | None, shape: Shape
    ) -> InputStore:
        return task.inputs()

    def feature_shape(self, weights: Weights) -> Shape:
        return ()

    def build(
        self, tokenizer: Any, inputs: InputStore, hardware: Hardware, shape: Shape, strict: bool
    ) -> Any:
        """Unless `strict`, a model that we do not compute exactly gets a note and no refusal."""
        raise NotImplementedError

    def check_policy(self, policy: Any, examples: Sequence[Example]) -> None:
        """Before training, for a model that our own tests cannot have met."""

    def load_weights(self, policy: Any, weights: Weights) -> None:
        """To train on from."""
        policy.load_state_dict(weights)

    def export(
        self, load: Callable[[], Any], tokenizer: Any, decoding: Decoding, folder: Path, stage: str
    ) -> None:
        raise InputError(
            "This run holds a built-in model or one of yours, which transformers has no class "
            "for. The run's folder is portable as it is: use it with seqcritic.load."
        )
