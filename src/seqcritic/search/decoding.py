"""Decoding settings, and the search that they ask for."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from seqcritic.data.batches import Batch
from seqcritic.models.hardware import Precision
from seqcritic.models.policy import MAX_LENGTH, Policy
from seqcritic.search.beam import beam_search
from seqcritic.search.constraints import Constraint, MinLength
from seqcritic.search.frontier import Hypotheses
from seqcritic.search.sampling import greedy, sample
from seqcritic.settings import Settings

MAX_BEAM_SIZE = 256

# The keys that each search reads, with their defaults.
_KEYS: dict[str, dict[str, Any]] = {
    "greedy decoding": {"beam_size": 1},
    "beam search": {"beam_size": 3, "length_penalty": 0.0},
    "sampling": {"temperature": 1.0, "top_k": None, "top_p": 1.0},
}
_SEARCH_KEYS = {key for keys in _KEYS.values() for key in keys}


class Decoding(Settings):
    beam_size: int | None = Field(default=None, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float | None = Field(default=None, ge=0, le=10)
    sample: bool = False
    temperature: float | None = Field(default=None, ge=1e-3)
    top_k: int | None = Field(default=None, ge=1)
    top_p: float | None = Field(default=None, gt=0, le=1)
    min_length: int = Field(default=1, ge=0)
    max_length: int | None = Field(default=None, ge=1, le=MAX_LENGTH)  # None: from the data
    # In bf16, near-ties go either way, and a caption would depend on its batch and machine.
    precision: Precision = "fp32"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        method = _method(self.sample, self.beam_size)
        self.only_for(method, _KEYS[method], among=_SEARCH_KEYS)
        if self.max_length is not None and self.min_length > self.max_length:
            raise ValueError(f"min_length is above max_length, {self.max_length}. Lower it")
        return self

    def changed(self, **changes: Any) -> "Decoding":
        """Stored settings that the newly chosen search does not read are left behind."""
        changes = {key: value for key, value in changes.items() if value is not None}
        sampling = changes.get("sample", self.sample and "beam_size" not in changes)
        unread = (
            _SEARCH_KEYS - _KEYS[_method(sampling, changes.get("beam_size", self.beam_size))].keys()
        )
        kept = self.model_dump(exclude=unread, exclude_none=True)
        return Decoding.checked({**kept, "sample": sampling, **changes})

    @property
    def rows_per_input(self) -> int:
        return self.beam_size or 1

    def search(self, policy: Policy, batch: Batch, seed: Sequence[int] | None) -> Hypotheses:
        assert self.max_length is not None
        constraints: list[Constraint] = [MinLength(self.min_length, policy.tokenizer.eos)]
        method = _method(self.sample, self.beam_size)
        options = self.model_dump(include=set(_KEYS[method]))
        if method == "sampling":
            return sample(
                policy, batch, self.max_length, seed=seed, constraints=constraints, **options
            )
        if method == "beam search":
            return beam_search(policy, batch, self.max_length, constraints=constraints, **options)
        return greedy(policy, batch, self.max_length, constraints=constraints)


def _method(sampling: bool, beam_size: int | None) -> str:
    return "sampling" if sampling else "greedy decoding" if beam_size == 1 else "beam search"
