"""Models that encode a text or a photo and decode beside it, through transformers' own cache."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from seqcritic.data.batches import Batch, Sequences
from seqcritic.formats.example import Example
from seqcritic.models.packing import fill
from seqcritic.models.policy import DecoderOutput
from seqcritic.models.pretrained.base import Pretrained, vision_tower

FEWEST_ROWS, MOST_GROUPS = 16, 3  # Each group reads all the weights again.


@dataclass(frozen=True)
class Encoded:
    example: Example  # One of them, for messages.
    states: Tensor  # [rows, slots, width]
    mask: Tensor | None  # [rows, slots]; None without padding

    def __getitem__(self, rows: Tensor) -> Encoded:
        mask = None if self.mask is None else self.mask[rows]
        return Encoded(self.example, self.states.index_select(0, rows), mask)


@dataclass(frozen=True)
class State:
    encoded: Encoded
    batch_index: Tensor  # [rows]
    cache: Any = None  # Until the first step.


class EncoderDecoder(Pretrained):
    def encode(self, batch: Batch) -> Encoded:
        ids, photos = self._inputs(batch.examples)
        if photos:
            return Encoded(batch.examples[0], vision_tower(self.model)(**photos)[0], None)
        sources = Sequences.of([[source] for source in ids], batch.device)
        mask = None if sources.mask.all() else sources.mask.long()
        states = self.model.get_encoder()(input_ids=sources.tokens, attention_mask=mask)[0]
        return Encoded(batch.examples[0], states, mask)

    def start(self, encoded: Encoded, width: int, max_length: int) -> State:
        self.tokenizer.check_room(encoded.example, 0, max_length)
        return State(encoded, torch.arange(len(encoded.states), device=encoded.states.device))

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        fed = tokens[:, None]
        if state.cache is None:
            fed = self._start(tokens)
            state = replace(state, cache=EncoderDecoderCache(DynamicCache(), DynamicCache()))
        decoder, inputs = self._call(state.encoded, fed)
        hidden = self._hidden(decoder, **inputs, cache=state.cache, use_cache=True)
        return self._logits(hidden[:, -1]), state

    def select(self, state: State, rows: Tensor) -> State:
        if torch.equal(rows, torch.arange(len(state.batch_index), device=rows.device)):
            return state
        if state.cache is not None:
            state.cache.self_attention_cache.reorder_cache(rows)
        if torch.equal(
            batch_index := state.batch_index[rows], state.batch_index
        ):  # As in most beam steps.
            return state
        if state.cache is not None:
            state.cache.cross_attention_cache.reorder_cache(rows)
        return State(state.encoded[rows], batch_index, state.cache)

    def teacher_force(self, encoded: Encoded, sequences: Sequences) -> DecoderOutput:
        self.tokenizer.check_room(encoded.example, 0, int(sequences.lengths.max()))
        # Rows of about one length go together. Padding comes last, where no real token looks.
        groups = min(len(sequences) // FEWEST_ROWS, MOST_GROUPS) if sequences.tokens.is_cpu else 1
        order, parts = sequences.lengths.argsort(stable=True), []
        for rows in (sequences[chunk] for chunk in order.chunk(max(groups, 1))):
            time = int(rows.lengths[-1])
            fed = torch.cat([self._start(rows.batch_index), rows.tokens[:, : time - 1]], 1)
            decoder, inputs = self._call(encoded[rows.batch_index], fed)
            hidden = self._hidden(decoder, **inputs, use_cache=False)[:, -time:]
            parts.append(hidden[rows.mask[:, :time]])
        real = sequences.mask[order]
        at = (real.flatten().cumsum(0).view_as(real) - 1)[order.argsort()]
        flat = torch.cat(parts)
        return self._forced(flat[fill(torch.arange(len(flat), device=flat.device))], at)

    def _start(self, rows: Tensor) -> Tensor:
        return rows.new_tensor(self.tokenizer.start).repeat(len(rows), 1)

    def _call(self, encoded: Encoded, fed: Tensor) -> tuple[nn.Module, dict[str, Any]]:
        if hasattr(self.model, "text_decoder"):  # BLIP
            inputs = {"input_ids": fed, "encoder_hidden_states": encoded.states}
            return self.model.text_decoder, inputs
        inputs = {"decoder_input_ids": fed, "encoder_outputs": BaseModelOutput(encoded.states)}
        return self.model, inputs | (
            {} if encoded.mask is None else {"attention_mask": encoded.mask}
        )
