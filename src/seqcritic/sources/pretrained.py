"""A Hugging Face model, from the hub or from a folder."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, cast

from seqcritic.data.inputs import InputStore
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel, whole_name
from seqcritic.models.pretrained.settings import LANGUAGES, Family, PretrainedModel
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.manifest import Pin
from seqcritic.runs.migrations import FORMAT
from seqcritic.search.conformance import check_policy
from seqcritic.search.decoding import Decoding
from seqcritic.sources.base import ModelSource, Shape
from seqcritic.sources.export import write_model
from seqcritic.tasks.base import Defaults, Task
from seqcritic.tasks.fitting import Fitted
from seqcritic.tasks.registry import TASKS


class Pretrained(ModelSource, PretrainedModel):
    is_trained: ClassVar[bool] = True
    recipe: ClassVar[str | None] = "fine-tune"
    weightless_keys: ClassVar[tuple[str, ...]] = (
        "gradient_checkpointing", "prompt", "system", "max_input", "tiles", *LANGUAGES
    )  # fmt: skip

    @classmethod
    def task_for(cls, keys: Mapping[str, Any], run: RunFolder) -> Task:
        try:
            hub = _hub(keys["name"], run)
        except InputError as error:
            raise InputError(f"{keys['name']} is not a run. {error}") from None
        return _tasks_of(Family.of(hub))[0]

    def check_started_from(self, name: str) -> None:
        if self.name != whole_name(name):
            raise InputError(f"--from is {name}, and model.name is {self.name}. Leave one out.")

    def defaults(self) -> Defaults:
        """It is larger than a built-in model, and has more to lose."""
        return {
            "data": {"max_tokens": 1024},
            "decoding": {"beam_size": 1},
            "stage": {
                "epochs": 1,
                "batch_size": 8,
                "learning_rate": 1e-4 if self.lora else 2e-5,
                "weight_decay": 0.0,
                "label_smoothing": 0.0,
            },
            "cross-entropy": {
                "epochs": 2,
                "batch_size": 16,
                "learning_rate": 5e-4 if self.lora else 1e-4,
            },
            "self-critical": {"samples": 4},
        }

    def with_prompt(self, prompt: str) -> Self | None:
        return None if self.prompt is None else self.changed(prompt=prompt)

    def starting_tokenizer(
        self, task: Task, run: RunFolder, origin: RunFolder | None
    ) -> tuple[Self, Any]:
        tokenizer = HubTokenizer(_stored_hub(origin) if origin else _hub(self.name, run), self)
        if task not in (tasks := _tasks_of(tokenizer.family)):
            raise InputError(
                f"{self.name} is {tokenizer.family.value}, for the {tasks[0].name} task, and this "
                f"is {task.name}. Choose another model or recipe."
            )
        if run.first_format == FORMAT:
            tokenizer.check_languages()
        return cast(Self, tokenizer.settings), tokenizer

    def stored_tokenizer(self, task: Task, run: RunFolder) -> Any:
        return HubTokenizer(_stored_hub(run), self)

    def pin(self, tokenizer: Any) -> Pin:
        return Pin(None if tokenizer.hub.is_local else tokenizer.hub.name, tokenizer.hub.revision)

    def fit(self, task: Task, fitted: Fitted, grow: bool) -> None:
        fitted.leave_out_empty()
        tokenizer, sizes = fitted.tokenizer, []
        reads_text = tokenizer.processor is None
        for example in fitted.examples:
            source = tokenizer.encode_input(example) if reads_text else []
            sizes.append((len(source), *(len(tokenizer.encode(t)) for t in example.references)))
        why = f"for being past the model's {tokenizer.positions} positions"
        fitted.keep_short(fitted.keep_fitting(sizes, tokenizer.has_room, why), by_length=reads_text)

    def check_examples(self, tokenizer: Any, examples: Sequence[Example]) -> None:
        for chat in (example for example in examples if example.turns):
            tokenizer.encode_input(chat)

    def check_room(
        self, fitted: Fitted, held_out: Sequence[Example], longest: int, generates: bool
    ) -> None:
        if (tokenizer := fitted.tokenizer).processor or tokenizer.positions is None:
            return
        # An example's length is at least that of its input, so short ones need no second look.
        sizes = zip(fitted.examples, fitted.lengths or (), strict=True)
        long = [e for e, size in sizes if generates and not tokenizer.has_room(size, longest)]
        for example in [*held_out, *long]:
            tokenizer.check_room(example, len(tokenizer.encode_input(example)), longest)

    def build(
        self, tokenizer: Any, inputs: InputStore, hardware: Hardware, shape: Shape, strict: bool
    ) -> Any:
        from seqcritic.models.pretrained.loading import load_pretrained

        return load_pretrained(tokenizer, hardware, inputs, strict)

    def check_policy(self, policy: Any, examples: Sequence[Example]) -> None:
        check_policy(policy, examples, policy.plain_logits)

    def export(
        self, load: Callable[[], Any], tokenizer: Any, decoding: Decoding, folder: Path, stage: str
    ) -> None:
        write_model(load, tokenizer, decoding, folder, stage)

    def open(self, hardware: Hardware) -> Any:
        """Its policy, outside any run."""
        tokenizer = HubTokenizer(HubModel(self.name, text=True), self)
        tokenizer.check_languages()
        return self.build(tokenizer, InputStore(), hardware, (), strict=True)


def _tasks_of(family: Family) -> list[Task]:
    return [t for t in TASKS.values() if t.inputs.kind == family.reads and not t.constrained]


def _hub(name: str, run: RunFolder) -> HubModel:
    """A resumed run keeps its commit, even if the hub has moved on."""
    pin = run.manifest().pretrained if run.is_started else None
    return HubModel(name, pin.revision if pin and pin.name == name else None, text=True)


def _stored_hub(run: RunFolder) -> HubModel:
    """The model that a run began with: its own copy, or the same commit on the hub."""
    pin = run.manifest().pretrained
    assert pin
    if not pin.name and not run.base_folder.is_dir():
        raise InputError(f"{run.base_folder} is missing. Copy the run's folder again, whole.")
    return HubModel(pin.name or str(run.base_folder), pin.revision, text=True)
