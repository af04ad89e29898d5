"""The constraints that make an output a permutation of its input, or a tree over it."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from seqcritic.data.batches import Batch, source_ids
from seqcritic.data.transitions import Transitions
from seqcritic.data.words import WordBag


@dataclass(frozen=True)
class Permutation:
    """Each word of the input once, then the end. The state is the unused ids, 0 where used."""

    tokenizer: WordBag

    def longest(self, batch: Batch) -> int:
        return _most_words(batch) + 1

    def start(self, batch: Batch) -> Tensor:
        words = source_ids(self.tokenizer, batch.examples, batch.device)
        return words.masked_fill(words == self.tokenizer.eos, 0)

    def restrict(self, state: Tensor, prefixes: Tensor, scores: Tensor) -> None:
        end = torch.where(state.any(1, keepdim=True), 0, self.tokenizer.eos)
        _keep(scores, torch.cat([state, end], 1))

    def advance(self, state: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
        state = state[rows]
        same = state == tokens[:, None]
        return state.masked_fill_(same & (same.cumsum(1) == 1), 0)


class Stacks(NamedTuple):
    words: Tensor  # [rows, most words + 1], ending with EOS
    shifted: Tensor  # [rows]
    depth: Tensor  # [rows]


@dataclass(frozen=True)
class ArcStandard:
    """Shift the next word, reduce the top two items, or end with one item and no word left."""

    tokenizer: Transitions

    def longest(self, batch: Batch) -> int:
        return 2 * _most_words(batch)

    def start(self, batch: Batch) -> Stacks:
        words = source_ids(self.tokenizer, batch.examples, batch.device)
        return Stacks(words, words.new_zeros(len(words)), words.new_zeros(len(words)))

    def restrict(self, state: Stacks, prefixes: Tensor, scores: Tensor) -> None:
        reducing = state.depth[:, None] > 1
        following = state.words.gather(1, state.shifted[:, None])
        following = following.masked_fill(reducing & (following == self.tokenizer.eos), 0)
        actions = self.tokenizer.reductions
        reductions = torch.arange(actions.start, actions.stop, device=scores.device).where(
            reducing, 0
        )
        _keep(scores, torch.cat([following, reductions], 1))

    def advance(self, state: Stacks, rows: Tensor, tokens: Tensor) -> Stacks:
        actions = self.tokenizer.reductions
        shift = ((tokens < actions.start) | (tokens >= actions.stop)).long()
        return Stacks(
            state.words[rows], state.shifted[rows] + shift, state.depth[rows] + 2 * shift - 1
        )


def _most_words(batch: Batch) -> int:
    return max(len(example.text.split()) for example in batch.examples)


def _keep(scores: Tensor, tokens: Tensor) -> None:
    """Rule out all but these, [rows, any]. Padding, id 0, is ruled out already."""
    kept = scores.gather(1, tokens)
    scores.fill_(-torch.inf).scatter_(1, tokens, kept)
