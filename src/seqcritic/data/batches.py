"""Batches of inputs and of token sequences, and the order in which training visits them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.example import Example

BATCHES_PER_POOL = 100  # Sorted together. More would make every epoch's batches alike.


@dataclass(frozen=True)
class Sequences:
    """Outputs or references for a batch of inputs, the rows of each input together."""

    tokens: Tensor  # [rows, time], without BOS, with EOS if it ended; any id after that
    lengths: Tensor  # [rows], EOS included
    batch_index: Tensor  # [rows], the input of each row, ascending

    @classmethod
    def of(cls, groups: Sequence[Sequence[Sequence[int]]], device: torch.device) -> Sequences:
        """From token ids, [input][row][time]."""
        rows = list(chain.from_iterable(groups))
        lengths = np.fromiter(map(len, rows), np.int64)
        tokens = np.zeros((len(rows), lengths.max(initial=0)), np.int64)
        tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = list(chain.from_iterable(rows))
        batch_index = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        return cls(
            *(torch.from_numpy(array).to(device) for array in (tokens, lengths, batch_index))
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Tensor) -> Sequences:
        return Sequences(self.tokens[rows], self.lengths[rows], self.batch_index[rows])

    @property
    def mask(self) -> Tensor:
        """[rows, time], True through EOS."""
        return torch.arange(self.tokens.size(1), device=self.tokens.device) < self.lengths[:, None]

    def tolist(self) -> list[list[int]]:
        rows = zip(self.tokens.tolist(), self.lengths.tolist(), strict=True)
        return [tokens[:length] for tokens, length in rows]


@dataclass(frozen=True)
class Batch:
    examples: Sequence[Example]
    inputs: Tensor  # [inputs, ...], in whatever form the policy collated them

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, inputs: Tensor) -> Batch:
        return Batch([self.examples[i] for i in inputs.tolist()], self.inputs[inputs])

    @property
    def device(self) -> torch.device:
        return self.inputs.device


def steps_per_epoch(examples: int, batch_size: int) -> int:
    return -(-examples // batch_size)


def epoch_batches(
    examples: int, batch_size: int, seed: Sequence[int], lengths: Sequence[int] | None = None
) -> list[list[int]]:
    """Every example once. Sizes are evened out: a last batch of one would be a noisy update.

    With `lengths`, a batch holds examples of about one length, so that little of it is padding.
    """
    random, steps = np.random.default_rng(seed), steps_per_epoch(examples, batch_size)
    order = random.permutation(examples)
    if lengths is None:
        return [part.tolist() for part in np.array_split(order, steps)]
    pools = np.array_split(order, max(steps // BATCHES_PER_POOL, 1))
    sizes = np.asarray(lengths)
    order = np.concatenate([pool[sizes[pool].argsort(kind="stable")] for pool in pools])
    batches = np.array_split(order, steps)
    return [batches[number].tolist() for number in random.permutation(steps)]


def source_ids(tokenizer: Vocabulary, examples: Sequence[Example], device: torch.device) -> Tensor:
    """The input texts, [inputs, time], padded with 0."""
    ids = [[tokenizer.encode_source(example.text)] for example in examples]
    return Sequences.of(ids, device).tokens
