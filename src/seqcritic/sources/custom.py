"""A model of the user's, named as module:Name."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import torch
from torch import nn

from seqcritic.data.inputs import InputStore
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.models.hardware import Hardware
from seqcritic.plugins import Plugin, Plugins
from seqcritic.runs.folder import RunFolder
from seqcritic.search.conformance import check_policy
from seqcritic.sources.base import Shape, Weights
from seqcritic.sources.scratch import FromScratch
from seqcritic.tasks.base import Task


class Custom(FromScratch):
    plugin_key: ClassVar[str] = "kind"
    plugin_base: ClassVar[type] = nn.Module
    supplied: ClassVar[tuple[str, ...]] = ("tokenizer", "features", "feature_width")

    def for_task(self, task: Task) -> Self:
        if not self.plugin:  # A stored run's keys are complete.
            return self
        read, takes_features = dict(task.model_keys), "features" in self.parameters
        if takes_features and "encoder" not in read:
            raise ValueError(f"kind takes features, and the {task.name} task has none")
        if not takes_features:  # It opens any photos itself.
            read = {key: read[key] for key in read.keys() - {"encoder", "grid"}}
        return self._with_keys(f"{self.kind} in the {task.name} task", read)

    def with_class(self, given: Plugin | None, run: RunFolder) -> Self:
        if not given:
            raise InputError(
                f"{run.path} holds your model {self.kind}, and code that a run names is never "
                f"imported. Name it yourself: --model {self.kind}."
            )
        plugins = Plugins()
        plugins.find(name := plugins.name_of(given))
        keys = self.inherited_keys() | {"kind": name}
        return Custom.for_table(keys, plugins).checked(keys, lambda key: f"{name}: {key}")  # type: ignore[return-value]

    def feature_shape(self, weights: Weights) -> Shape:
        return tuple(weights["_feature_shape"].tolist()) if self.encoder else ()

    def build(
        self, tokenizer: Any, inputs: InputStore, hardware: Hardware, shape: Shape, strict: bool
    ) -> Any:
        shape = shape or inputs.shape
        policy = self.build_plugin(
            tokenizer=lambda: tokenizer,
            features=lambda: inputs,
            feature_width=lambda: shape[1] if shape else None,
        )
        if not hasattr(policy, "teacher_force"):
            raise InputError(f"{self.kind} is no policy. Derive it from seqcritic.PlainPolicy.")
        if self.encoder:  # With the weights, since another machine may have no features yet.
            policy.register_buffer("_feature_shape", torch.tensor(shape))
        return policy.to(hardware.device)

    def check_policy(self, policy: Any, examples: Sequence[Example]) -> None:
        check_policy(policy, examples)
