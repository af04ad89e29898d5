"""What the pretrained families share: their output layer, and which weights a run stores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from seqcritic.data.batches import Batch
from seqcritic.data.inputs import InputStore
from seqcritic.formats.example import Example
from seqcritic.models.network import Scored
from seqcritic.models.policy import DecoderOutput
from seqcritic.models.pretrained.checking import original_logits
from seqcritic.models.pretrained.tokenizer import HubTokenizer


class Pretrained(Scored):
    def __init__(self, model: Any, tokenizer: HubTokenizer, features: InputStore | None) -> None:
        super().__init__()
        self.model, self.tokenizer, self.features = model, tokenizer, features
        self.hidden_width: int = output_layer(model).in_features
        # Trained weights alone are stored, and tied ones once. The rest are the pretrained model's.
        trained = {name for name, p in self.named_parameters() if p.requires_grad}
        self._unstored = self.state_dict().keys() - trained - {"_scoring"}
        self.register_state_dict_post_hook(_leave_out_unstored)
        self.register_load_state_dict_pre_hook(_keep_unstored)

    @property
    def inputs_per_batch(self) -> int:
        """At most, in a pass without gradients."""
        return (8 if self.tokenizer.processor else 64) * (1 if self._scoring.is_cpu else 4)

    def collate(self, examples: Sequence[Example]) -> Batch:
        """Reading is left to `encode`, so that taking rows of a batch copies no photos."""
        return Batch(examples, self._scoring.new_empty(len(examples), 0))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if tower := vision_tower(self.model):
            tower.eval()
        return self

    if TYPE_CHECKING:  # Each family has its own.
        encode: Any
        start: Any
        step: Any
        select: Any
        teacher_force: Any

    def plain_logits(self, example: Example, tokens: Sequence[int]) -> Tensor:
        """[tokens, vocabulary], by the model's own forward pass alone."""
        return original_logits(self.model, self.tokenizer, example, tokens)

    def _inputs(self, examples: Sequence[Example]) -> tuple[list[list[int]], dict[str, Tensor]]:
        if self.features:
            self.features.verify(examples)
        prompts, tensors = self.tokenizer.inputs(examples)
        for example, prompt in zip(examples, prompts, strict=False):  # A captioner has none.
            self.tokenizer.check_room(example, len(prompt), 1)
        return prompts, {key: value.to(self._scoring.device) for key, value in tensors.items()}

    def _hidden(self, module: nn.Module, **inputs: Any) -> Tensor:
        """What the output layer would be given, [rows, time, width]. It is given nothing."""
        found = []

        def intercept(_: nn.Module, given: tuple[Tensor]) -> Tensor:
            found.append(given[0])
            return given[0][:, :0]

        with output_layer(self.model).register_forward_pre_hook(intercept):
            module(**inputs)
        return found[0]

    def _forced(self, hidden: Tensor, at: Tensor) -> DecoderOutput:
        head = output_layer(self.model)
        bias = getattr(self.model, "final_logits_bias", None)  # BART and Marian keep it apart.
        return DecoderOutput(hidden, at, head.weight, head.bias if bias is None else bias[0])

    def _logits(self, hidden: Tensor) -> Tensor:
        return self._forced(hidden, torch.empty(0)).logits()


def _leave_out_unstored(
    policy: Pretrained, weights: dict[str, Tensor], prefix: str, _: Any
) -> None:
    for name in policy._unstored:
        weights.pop(prefix + name, None)


def _keep_unstored(policy: Pretrained, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    current = policy.model.state_dict(prefix="model.", keep_vars=True)
    # A weight that is tied to a stored one must get the same values, and not its old ones.
    given = {id(t): weights[prefix + n] for n, t in current.items() if prefix + n in weights}
    for name in policy._unstored & current.keys():
        weights.setdefault(prefix + name, given.get(id(current[name]), current[name]))


def output_layer(model: Any) -> Any:
    return getattr(model, "text_decoder", model).get_output_embeddings()


def vision_tower(model: Any) -> Any:
    """None for a model of text."""
    if model.config.model_type == "vision-encoder-decoder":
        return model.encoder
    return model.get_encoder("image") if hasattr(model.config, "vision_config") else None
