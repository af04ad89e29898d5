"""Causal models, with or without a photo in the prompt, on packed tokens.

The model sees one flat row of real tokens with their true positions, so there is no padding on
either side. Its attention is ours: see `packing`. A prompt is therefore run once for all its
outputs, and the opening that a batch's prompts share is run once for all of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from seqcritic.data.batches import Batch, Sequences
from seqcritic.formats.example import Example
from seqcritic.models.layers import attend, step_dtype
from seqcritic.models.packing import Grid, Pool, PrefixTree, fill
from seqcritic.models.policy import DecoderOutput
from seqcritic.models.pretrained.base import Pretrained

ATTENTION = "seqcritic"


@dataclass(frozen=True)
class Prompts:
    """All but the last token of each is cached. That one is fed in the place of BOS."""

    examples: Sequence[Example]
    keys_values: dict[int, Tensor]  # For each layer, [2, inputs, heads, slots, ·]
    lengths: Tensor  # [inputs], the last token included
    last: Tensor  # [inputs]

    def mask(self) -> Tensor:
        """[inputs, slots]"""
        slots = torch.arange(self.keys_values[0].size(3), device=self.last.device)
        return torch.where(slots < self.lengths[:, None] - 1, 0.0, -torch.inf)


@dataclass(frozen=True)
class State:
    pool: Pool
    positions: Tensor  # [rows]
    first: Tensor | None  # [rows], until it has been fed


class Causal(Pretrained):
    def encode(self, batch: Batch) -> Prompts:
        ids, photos = self._inputs(batch.examples)
        prompts = Sequences.of([[piece] for piece in ids], batch.device)
        inputs, slots = prompts.tokens.shape
        # The ids that stand for a photo are the same for every photo.
        alike = takewhile(lambda column: len(set(column)) == 1, zip(*ids, strict=False))
        shared, run = 0 if photos else len(list(alike)), prompts.mask
        run[1:, :shared] = False
        cells = fill(run.flatten().nonzero()[:, 0])
        rows = run.flatten().cumsum(0).view(inputs, slots) - 1
        rows[:, :shared] = rows[0, :shared].clone()

        kept: dict[int, Tensor] = {}

        def remember(layer: int, piece: Tensor) -> Tensor:
            kept.setdefault(layer, piece)  # Gradient checkpointing comes by a second time.
            return piece

        packing = _Packing(
            lambda flat: flat.index_select(0, rows.flatten()).unflatten(0, (inputs, slots)),
            lambda grid: grid.flatten(0, 1).index_select(0, cells),
            torch.full((1, slots, slots), -torch.inf, device=batch.device).triu_(1),
            remember,
        )
        tokens = fill(prompts.tokens[run])
        self._run(tokens, cells % slots, packing, **photos)
        last = prompts.tokens.gather(1, prompts.lengths[:, None] - 1)[:, 0]
        return Prompts(batch.examples, kept, prompts.lengths, last)

    def start(self, encoded: Prompts, width: int, max_length: int) -> State:
        self._check_room(encoded, [max_length] * len(encoded.examples))
        first, weight = encoded.keys_values[0], next(self.parameters())
        shape = len(encoded.keys_values), *first.shape[:3], first.size(3) + width * max_length
        cache = first.new_empty(*shape, first.size(4), dtype=step_dtype(first, weight))
        for layer, prompt in encoded.keys_values.items():
            cache[layer, ..., : prompt.size(3), :] = prompt.detach()
        batch_index = torch.arange(first.size(1), device=first.device)
        return State(
            Pool(cache, batch_index, encoded.mask().to(cache)), encoded.lengths - 1, encoded.last
        )

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        grid, pool = state.pool.grown()
        cache = pool.in_use

        def remember(layer: int, new: Tensor) -> Tensor:
            cache[layer, ..., -grid.columns :, :] = new
            return cache[layer]

        packing = _Packing(grid.spread, grid.gather, grid.spread(pool.mask), remember)
        fed = tokens if state.first is None else state.first
        hidden = self._run(fill(fed), fill(state.positions), packing)
        return self._logits(hidden)[: grid.tokens], State(pool, state.positions + 1, None)

    def select(self, state: State, rows: Tensor) -> State:
        first = None if state.first is None else state.first[rows]
        pool, _ = state.pool.select(rows)
        return replace(state, pool=pool, positions=state.positions[rows], first=first)

    def teacher_force(self, encoded: Prompts, sequences: Sequences) -> DecoderOutput:
        longest = encoded.lengths.new_zeros(len(encoded.examples))
        longest.scatter_reduce_(0, sequences.batch_index, sequences.lengths, "amax")
        self._check_room(encoded, longest.tolist())
        tree = PrefixTree.of(sequences, self.tokenizer.bos)
        grid, before = Grid(tree.batch_index, len(longest), columns_by=8), encoded.mask()
        mask = torch.cat([before[tree.batch_index], tree.mask(grid, before)], 1)
        packing = _Packing(
            grid.spread,
            grid.gather,
            grid.spread(mask),
            lambda layer, new: torch.cat([encoded.keys_values[layer], new], 3),
        )
        tokens = torch.where(tree.positions == 0, encoded.last[tree.batch_index], tree.tokens)
        positions = encoded.lengths[tree.batch_index] - 1 + tree.positions
        return self._forced(self._run(fill(tokens), fill(positions), packing), tree.at)

    def _check_room(self, encoded: Prompts, outputs: Sequence[int]) -> None:
        for sizes in zip(encoded.examples, encoded.lengths.tolist(), outputs, strict=True):
            self.tokenizer.check_room(*sizes)

    def _run(self, tokens: Tensor, positions: Tensor, packing: _Packing, **photos: Any) -> Tensor:
        return self._hidden(
            self.model,
            input_ids=tokens[None],
            position_ids=positions[None],
            attention_mask=packing.mask.new_zeros(1, 1, 1, 1),  # Or it would build one.
            use_cache=False,
            packing=packing,
            **photos,
        )[0]


@dataclass
class _Packing:
    spread: Callable[[Tensor], Tensor]  # [tokens, ...] to [inputs, columns, ...]
    gather: Callable[[Tensor], Tensor]
    mask: Tensor  # [inputs, columns, slots]
    remember: Callable[[int, Tensor], Tensor]  # From a layer's new keys and values to all of them.
    _masks: dict[int, Tensor] = field(default_factory=dict)

    def __call__(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """All are [tokens, heads, ·]. Heads that share keys become further columns."""
        heads, group = keys.size(1), queries.size(1) // keys.size(1)
        new = self.spread(torch.stack([keys.to(values.dtype), values], 1)).permute(2, 0, 3, 1, 4)
        known = self.remember(layer, new)
        if group not in self._masks:
            self._masks[group] = self.mask.to(known.dtype).repeat_interleave(group, 1)[:, None]
        asking = self.spread(queries.to(known.dtype)).unflatten(2, (heads, group)).transpose(2, 3)
        mixed = attend(asking.flatten(1, 2).flatten(2), known, self._masks[group])
        mixed = mixed.unflatten(1, (-1, group)).unflatten(3, (heads, -1)).transpose(2, 3)
        return self.gather(mixed).flatten(1, 2).to(values.dtype)


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *rest: Any, **options: Any
) -> tuple[Tensor, None]:
    if (packing := options.pop("packing", None)) is None:  # A vision tower, or a plain call.
        return sdpa_attention_forward(module, query, key, value, *rest, **options)
    if abs((scale := (options.get("scaling") or 0) * query.size(3) ** 0.5) - 1) > 1e-9 and scale:
        query = query * scale
    parts = (part[0].transpose(0, 1) for part in (query, key, value))
    return packing(module.layer_idx, *parts)[None], None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
