"""LoRA (Hu et al., 2021), through PEFT."""

from collections.abc import Sequence
from typing import Any

from peft import LoraConfig, inject_adapter_in_model
from peft.tuners import lora
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from seqcritic.models.linear import keeps_weights, linear


def add_adapters(model: Any, names: Sequence[str], rank: int) -> None:
    """To the linear layers with these names. Every other weight is frozen."""
    transposed = any(isinstance(model.get_submodule(name), Conv1D) for name in names)
    config = LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules=list(names), fan_in_fan_out=transposed
    )
    inject_adapter_in_model(config, model)
    for name in names:
        model.get_submodule(name).__class__ = _Adapted


def merge_adapters(model: Any) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, _Adapted):
            module.merge()
            model.set_submodule(name, module.get_base_layer())


class _Adapted(lora.Linear):  # type: ignore[misc]
    """A search adds the adapter to its own copy of the weight, once."""

    def forward(self, x: Tensor) -> Tensor:
        if not keeps_weights(x):
            return super().forward(x)
        base = self.get_base_layer()

        def upright(weight: Tensor) -> Tensor:
            return weight.T if self.fan_in_fan_out else weight

        return linear(
            x, upright(base.weight), base.bias, lambda: upright(self.get_delta_weight("default"))
        )
