"""A pretrained model that reads whole texts, for the metrics that are built on one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.models.linear import fixed_weights

TOKENS_PER_BATCH = {"cpu": 1024}  # Larger ones only leave a core's cache.
TOKENS_PER_BATCH_ELSEWHERE = 16_384

Encoded = Mapping[str, Sequence[int]]  # A tokenizer's output for one text, or for one pair.


class TextModel:
    def __init__(self, hub: HubModel, kind: str, hardware: Hardware, **options: Any) -> None:
        self.device, self.settings = hardware.device, f"{hub.key},{hardware.precision}"
        self.model = hub.model(kind, hardware.dtype, **options).to(hardware.device)
        self.tokenizer = hub.tokenizer()
        # RoBERTa's positions begin after its padding token's.
        offset = getattr(getattr(self.model.base_model, "embeddings", None), "padding_idx", -1) + 1
        positions = getattr(hub.config.get_text_config(), "max_position_embeddings", None)
        self.limit = min(self.tokenizer.model_max_length, (positions or 1 << 20) - offset)

    def encode(self, *columns: Sequence[str], **options: Any) -> list[Encoded]:
        """Texts, or pairs of them. Past the model's limit, the longer of a pair loses its end."""
        found = self.tokenizer(
            *map(list, columns), truncation=True, max_length=self.limit, **options
        )
        return [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]

    def is_full(self, encoded: Encoded) -> bool:
        return len(encoded["input_ids"]) == self.limit

    def outputs(self, texts: Sequence[Encoded]) -> Iterator[tuple[list[int], Any]]:
        """The model's output for batch after batch, with the places of its texts."""
        with fixed_weights():
            for places in self._batches([len(text["input_ids"]) for text in texts]):
                width, inputs = len(texts[places[0]]["input_ids"]), {}
                for key in texts[0]:
                    # On the right, where it moves no token's position.
                    pad = self._pad if key == "input_ids" else 0
                    rows = [[*texts[n][key], *[pad] * (width - len(texts[n][key]))] for n in places]
                    inputs[key] = torch.tensor(rows, device=self.device)
                with torch.inference_mode(), torch.autocast(self.device.type, enabled=False):
                    found = self.model(**inputs)
                yield places, found

    @property
    def _pad(self) -> Any:
        return getattr(self.model.config.get_text_config(), "pad_token_id", None)

    def _batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Longest first. A decoder that knows no padding token finds only a lone text's end."""
        budget = TOKENS_PER_BATCH.get(self.device.type, TOKENS_PER_BATCH_ELSEWHERE)
        batch: list[int] = []
        for place in sorted(range(len(lengths)), key=lambda n: -lengths[n]):
            if batch and (self._pad is None or (len(batch) + 1) * lengths[batch[0]] > budget):
                yield batch
                batch = []
            batch.append(place)
        if batch:
            yield batch


def cut_notes(name: str, count: int, limit: int) -> list[str]:
    if not count:
        return []
    return [f"{name}: {count:,} text(s) reach its model's limit of {limit:,} tokens, and were cut."]
