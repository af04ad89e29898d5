"""Does a policy give the logits of the model that it was made from, before we touched that?"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from seqcritic.data.batches import Sequences
from seqcritic.errors import InputError, enough_memory
from seqcritic.formats.example import Example
from seqcritic.models.hardware import full_precision
from seqcritic.models.policy import Policy
from seqcritic.models.pretrained.tokenizer import HubTokenizer

TOLERANCE = 3e-4  # Of the largest logit.
SOURCES = ("A dog runs.", "Two cats sleep on a red bed.")  # Unequal, so that one is padded.
ANSWER = "The dog sees a small cat."


def original_logits(
    model: Any, tokenizer: HubTokenizer, example: Example, tokens: Sequence[int]
) -> Tensor:
    """[tokens, vocabulary], by the model's own forward pass on all that its processor gives."""
    inputs = tokenizer.whole_inputs(example)
    fed = torch.tensor([[*tokenizer.start, *tokens[:-1]]], dtype=torch.long)
    if tokenizer.family.is_causal:
        prompt = inputs["input_ids"]
        for key, value in inputs.items():
            if value.shape == prompt.shape:  # A value for each token. The answer's are plain text.
                more = fed if key == "input_ids" else torch.full_like(fed, key == "attention_mask")
                inputs[key] = torch.cat([value, more], 1)
    else:
        inputs["input_ids" if hasattr(model, "text_decoder") else "decoder_input_ids"] = fed
    inputs = {key: value.to(model.device) for key, value in inputs.items()}
    return model(**inputs, use_cache=False).logits[0, -len(tokens) :]


@contextmanager
def comparing(model: Any, tokenizer: HubTokenizer) -> Iterator[Callable[[Policy], None]]:
    """Notes the model's logits now, and gives a function that refuses a policy with others."""
    tokens = tokenizer.encode(ANSWER)
    with tempfile.TemporaryDirectory() as folder:
        examples = _probes(tokenizer, Path(folder))
        with _running(tokenizer, "it fails on a plain input"):
            theirs = torch.stack([original_logits(model, tokenizer, e, tokens) for e in examples])

        def check(policy: Policy) -> None:
            with _running(tokenizer, "it does not run on packed tokens"):
                batch = policy.collate(examples)
                rows = Sequences.of([[tokens]] * len(examples), batch.device)
                forced = policy.teacher_force(policy.encode(batch), rows)
                ours = forced.logits()[forced.at].cpu()
            error = (
                float((ours - theirs).abs().max() / theirs.abs().max())
                if ours.shape == theirs.shape
                else 1.0
            )
            if not error <= TOLERANCE:
                raise tokenizer.hub.unfit(
                    f"our logits differ from the model's own, by {100 * error:.2g}% of the "
                    "largest. Choose a model of another family."
                )

        yield check


def _probes(tokenizer: HubTokenizer, folder: Path) -> list[Example]:
    if tokenizer.processor is None:
        return [Example(number, text) for number, text in enumerate(SOURCES)]
    noise = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((64, 64)).save(folder / "probe.png")
    return [Example(0, folder / "probe.png")]  # One, since a vision tower is slow.


@contextmanager
def _running(tokenizer: HubTokenizer, otherwise: str) -> Iterator[None]:
    try:
        with enough_memory("Use a smaller model."), torch.no_grad(), full_precision():
            yield
    except InputError:
        raise
    except Exception as error:  # Each architecture fails in its own way.
        cause = f"{type(error).__name__}: {str(error).strip()}".partition("\n")[0]
        raise tokenizer.hub.unfit(f"{otherwise} ({cause}). Choose another family.") from error
