"""A finished stage's weights, and the policy that they belong to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from seqcritic.config.draft import stored_recipe
from seqcritic.config.recipe import Recipe
from seqcritic.data.inputs import InputStore
from seqcritic.errors import InputError
from seqcritic.models.hardware import Hardware
from seqcritic.plugins import Plugin
from seqcritic.runs.folder import LAST, RunFolder, split_stage
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.tensors import load_tensors
from seqcritic.search.constraints import custom_constraints
from seqcritic.search.decoding import Decoding
from seqcritic.sources.base import Weights


@dataclass(frozen=True)
class Checkpoint:
    run: RunFolder
    stage: str
    last: bool = False  # Its last weights, in the place of the chosen ones.

    @classmethod
    def find(cls, typed: str | Path, stage: str | None = None) -> Checkpoint:
        if stage is None:
            typed, stage = split_stage(typed)
        run, last = RunFolder(typed), bool(stage and stage.endswith(LAST))
        name = run.finished_stage((stage or "").removesuffix(LAST) or None)
        result = run.results()[name]
        last = last and result["chosen_step"] != result["steps"]
        if last and not run.weights_file(name + LAST).exists():
            raise InputError(
                f"{run.path} holds only the chosen weights of {name}. Leave out {LAST}."
            )
        return cls(run, name, last)

    @property
    def name(self) -> str:
        return self.stage + LAST if self.last else self.stage

    @property
    def weights_file(self) -> Path:
        return self.run.weights_file(self.name)

    def result(self) -> dict[str, Any]:
        return self.run.results()[self.stage]

    @cached_property
    def recipe(self) -> Recipe:
        return stored_recipe(self.run)

    def tokenizer(self) -> Any:
        return self.recipe.model.stored_tokenizer(self.recipe.task, self.run)

    @property
    def is_beam_optimized(self) -> bool:
        if self.last:
            return bool(self.weights().get("_scoring"))
        return self.result()["scoring"] != "probability"

    def weights(self) -> Weights:
        return load_tensors(self.weights_file, "Copy the run's folder again, whole.")[0]

    def hardware(self, device: str) -> Hardware:
        """A run trained in bf16 may have moved to a machine without it."""
        return Hardware.choose(
            device, "fp32" if self.recipe.general.precision == "fp32" else "auto"
        )

    def policy(self, hardware: Hardware, model: Plugin | None = None) -> tuple[Any, InputStore]:
        """`model` is the user's class, for a run that was trained with one."""
        source, weights = self.recipe.model.with_class(model, self.run), self.weights()
        shape = source.feature_shape(weights)
        inputs = source.open_inputs(self.recipe.task, hardware, self.run, shape)
        # Runs of format 3 were not compared with the untouched model, and must still open.
        strict = self.run.first_format == FORMAT
        with hardware.fork_rng():
            policy = source.build(self.tokenizer(), inputs, hardware, shape, strict)
        try:
            policy.load_state_dict(weights)
        except RuntimeError:
            remedy = "Give its own class" if model else "Copy the run's folder again, whole"
            raise InputError(f"{self.weights_file} does not fit the model. {remedy}.") from None
        return policy.eval(), inputs

    def export(
        self, folder: Path, decoding: Decoding, constraints: Iterable[Plugin] | None
    ) -> None:
        if self.is_beam_optimized:
            raise InputError(
                f"The {self.stage} stage is beam-optimized: its raw scores rank a beam, and "
                "transformers would read them as probabilities. Export another --stage."
            )
        if custom_constraints(constraints, self.run):
            raise InputError("transformers cannot apply your constraints. Give --constraint none.")
        RunFolder(folder).check_unused()

        def load() -> Any:
            return self.policy(Hardware.choose("cpu", "fp32"))[0]

        self.recipe.model.export(load, self.tokenizer(), decoding, folder, self.name)
