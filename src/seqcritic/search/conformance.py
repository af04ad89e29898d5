"""`check_policy`: does a model keep the promises that search and the objectives rely on?"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from seqcritic.data.batches import Sequences
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.models.hardware import full_precision
from seqcritic.models.policy import Policy
from seqcritic.search.state import generable, searching

STEPS = 4
TOLERANCE = 3e-4  # Of the largest logit.


def check_policy(
    policy: Policy,
    examples: Sequence[Example],
    reference: Callable[[Example, Sequence[int]], Tensor] | None = None,
) -> None:
    """Raise InputError, naming the broken promise. Give a few inputs that differ in length.

    `reference` gives one output's logits, [tokens, vocabulary], in some other way.
    """
    if len(examples) < 2:
        raise InputError("Give two or more examples, so that a mix-up of rows can show.")
    _check_tokenizer(policy, [text for example in examples for text in example.references])
    with searching(policy), full_precision():
        batch = policy.collate(examples)
        encoded = policy.encode(batch)
        rows, stepped = _wander(policy, encoded, len(examples), batch.device)
        forced = _logits(policy, encoded, rows)
        _same(forced, _logits(policy, encoded, rows), "two equal passes differ: is dropout off?")
        _same(stepped, forced, "`step` and `select` give other logits than `teacher_force`.")
        for input_index, example in enumerate(examples):
            row = (
                int((rows.batch_index == input_index).nonzero()[0])
                if input_index in rows.batch_index
                else None
            )
            if row is None:
                continue
            tokens = rows.tolist()[row]
            alone = Sequences.of([[tokens]], batch.device)
            _same(
                reference(example, tokens)
                if reference
                else _logits(policy, policy.encode(policy.collate([example])), alone)[0],
                forced[row],
                "its logits differ from the model's own."
                if reference
                else "an input's logits depend on the rest of its batch: is padding masked?",
            )
    with torch.enable_grad():
        forced_pass = policy.teacher_force(encoded, rows)
    if forced_pass.hidden.size(1) != policy.hidden_width:
        raise _broken("`hidden_width` is not the width of its hidden states.")
    if not forced_pass.hidden.requires_grad:
        raise _broken("`teacher_force` gives hidden states without a gradient.")


def _check_tokenizer(policy: Policy, texts: Sequence[str]) -> None:
    tokenizer = policy.tokenizer
    if not tokenizer.ends or set(tokenizer.ends) & set(tokenizer.banned):
        raise _broken("its tokenizer needs `ends` that are not `banned`.")
    for text in [*texts, ""]:
        *body, last = tokenizer.encode(text) or [-1]
        if last != tokenizer.ends[0] or set(body) & set(tokenizer.ends):
            raise _broken(f"encode({text!r}) must end with the first of `ends`, and only there.")
    if tokenizer.decode([tokenizer.ends[0]], "") != "":
        raise _broken("`decode` must leave out the end token.")


def _wander(
    policy: Policy, encoded: Any, inputs: int, device: torch.device
) -> tuple[Sequences, Tensor]:
    """Steps in which rows are repeated, swapped and dropped, with the logits along each."""
    random, tokenizer = torch.Generator().manual_seed(0), policy.tokenizer
    every = torch.arange(inputs, device=device)
    pairs = torch.arange(2 * inputs, device=device)
    selections = [every.repeat_interleave(2), pairs ^ 1, pairs[1:] if inputs < 3 else pairs[3:]]
    state, batch_index = policy.start(encoded, 2, STEPS), every
    fed, seen = every.new_full((inputs, 1), tokenizer.bos), []
    for rows in [*selections, None]:
        logits, state = policy.step(state, fed[:, -1])
        if logits.ndim != 2 or len(logits) != len(fed):
            raise _broken(f"`step` gave logits of shape {list(logits.shape)} for {len(fed)} rows.")
        seen.append(logits)
        if rows is not None:
            state, batch_index, fed = policy.select(state, rows), batch_index[rows], fed[rows]
            seen = [earlier[rows] for earlier in seen]
        noise = torch.rand(seen[-1].shape, generator=random).to(device)
        tokens = generable(noise, [*tokenizer.banned, *tokenizer.ends]).argmax(1, keepdim=True)
        fed = torch.cat([fed, tokens], 1)
    return Sequences(fed[:, 1:], torch.full_like(batch_index, STEPS), batch_index), torch.stack(
        seen, 1
    )


def _logits(policy: Policy, encoded: Any, rows: Sequences) -> Tensor:
    forced = policy.teacher_force(encoded, rows)
    return forced.logits()[forced.at]


def _same(one: Tensor, other: Tensor, otherwise: str) -> None:
    allowed = TOLERANCE * float(other.abs().max())
    if one.shape != other.shape or not torch.allclose(one.float(), other.float(), 0, allowed):
        raise _broken(otherwise)


def _broken(cause: str) -> InputError:
    return InputError(f"This model cannot be trained as it is: {cause}")
