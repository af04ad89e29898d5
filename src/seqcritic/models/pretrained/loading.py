"""From a pretrained model's files to a policy: frozen parts, adapters and recomputed layers."""

from functools import partial
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.pytorch_utils import Conv1D

from seqcritic.data.inputs import InputStore
from seqcritic.errors import InputError
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import quietly, with_our_linear
from seqcritic.models.layers import dropout
from seqcritic.models.linear import Linear, linear
from seqcritic.models.pretrained.base import Pretrained, output_layer, vision_tower
from seqcritic.models.pretrained.causal import ATTENTION, Causal
from seqcritic.models.pretrained.checking import comparing
from seqcritic.models.pretrained.encoder_decoder import EncoderDecoder
from seqcritic.models.pretrained.settings import Family
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.progress import say

LOADERS = {
    Family.ENCODER_DECODER: "AutoModelForSeq2SeqLM",
    Family.CAUSAL: "AutoModelForCausalLM",
    Family.CAPTIONER: "AutoModelForImageTextToText",
    Family.VISION_CHAT: "AutoModelForImageTextToText",
}


def load_pretrained(
    tokenizer: HubTokenizer,
    hardware: Hardware,
    photos: InputStore | None = None,
    refuse: bool = True,
) -> Pretrained:
    """A policy whose logits are not the untouched model's is refused or, failing that, noted."""
    model = tokenizer.hub.untouched_model(LOADERS[tokenizer.family], torch.float32)
    with quietly(), comparing(model, tokenizer) as check:
        policy = _policy_of(with_our_linear(model), tokenizer, hardware, photos).eval()
        try:
            check(policy)
        except InputError as error:
            if refuse:
                raise
            say(f"This run works as it did when it was trained, but: {error}")
    return policy


def _policy_of(
    model: Any, tokenizer: HubTokenizer, hardware: Hardware, photos: InputStore | None
) -> Pretrained:
    hub, settings, family = tokenizer.hub, tokenizer.settings, tokenizer.family
    if family.is_causal:
        if not model.is_backend_compatible():
            raise hub.unfit(f"{type(model).__name__} lacks transformers' attention interface.")
        model.set_attn_implementation(ATTENTION)
    for name, weight in model.named_parameters():
        # Marian's sinusoids are computed on loading, so an export would lose any change to them.
        weight.requires_grad_(name not in (model._keys_to_ignore_on_save or ()))
    tower = vision_tower(model)
    frozen = set(tower.requires_grad_(False).modules()) if tower else set()
    layers = {
        name: module
        for name, module in model.named_modules()
        if type(module) in (Linear, Conv1D) and module is not output_layer(model)
    }
    if settings.lora:
        from seqcritic.models.pretrained.lora import add_adapters

        add_adapters(model, [name for name in layers if layers[name] not in frozen], settings.lora)
    for module in model.modules():
        module.__class__ = _FASTER.get(type(module), type(module))
        recomputed = isinstance(module, GradientCheckpointingLayer) and module not in frozen
        if recomputed and settings.gradient_checkpointing:
            module.forward = MethodType(_recomputed, module)
    if settings.gradient_checkpointing and not model.supports_gradient_checkpointing:
        raise hub.unfit("it has no gradient checkpointing. Use micro_batch.")
    if family.is_causal and hardware.precision == "bf16":
        for weight in (layer.weight for layer in layers.values()):
            # Most are published in bf16, so this halves the frozen weights and changes none.
            if not weight.requires_grad and torch.equal(weight.bfloat16().float(), weight):
                weight.data = weight.data.bfloat16()
    return (Causal if family.is_causal else EncoderDecoder)(model, tokenizer, photos).to(
        hardware.device
    )


class _Transposed(Conv1D):  # type: ignore[misc]
    """GPT-2's linear layer."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.T, self.bias)


class _Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


_FASTER = {Conv1D: _Transposed, nn.Dropout: _Dropout}


def _recomputed(layer: nn.Module, *arguments: Any, **options: Any) -> Any:
    """transformers' own switch works only with dropout on, and sampled objectives turn that off."""
    forward = partial(type(layer).forward, layer, **options)
    if torch.is_grad_enabled():
        return checkpoint(forward, *arguments, use_reentrant=False)
    return forward(*arguments)
