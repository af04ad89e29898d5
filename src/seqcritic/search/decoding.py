"""Decoding settings, and the search that they ask for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from seqcritic.data.batches import Batch
from seqcritic.errors import InputError
from seqcritic.metrics.registry import one_metric
from seqcritic.models.hardware import Precision
from seqcritic.models.policy import MAX_LENGTH, Decoder
from seqcritic.plugins import is_plugin
from seqcritic.search.beam import beam_search
from seqcritic.search.constraints import Constraint, MinLength, NoRepeat
from seqcritic.search.sampling import greedy, sample
from seqcritic.search.state import Hypotheses, is_beam_optimized, no_probabilities
from seqcritic.settings import Settings

MAX_BEAM_SIZE = 256

# The keys that each search reads, with their defaults.
_BEAM = {"beam_size": 3, "length_penalty": 0.5}
_KEYS: dict[str, dict[str, Any]] = {
    "greedy decoding": {"beam_size": 1},
    "beam search": {**_BEAM, "groups": None},
    "diverse beam search": {**_BEAM, "groups": None, "diversity": 0.5},
    "sampling": {"temperature": 1.0, "top_k": None, "top_p": 1.0},
    "minimum Bayes risk": {"temperature": 0.5, "top_k": None, "top_p": 1.0, "samples": 32},
}
_SEARCH_KEYS = {key for keys in _KEYS.values() for key in keys}
SEARCHES = {"beam_size", "sample", "mbr"}  # Each of these chooses the search anew.


class Decoding(Settings):
    beam_size: int | None = Field(default=None, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float | None = Field(default=None, ge=0, le=10)
    groups: int | None = Field(default=None, ge=1)
    diversity: float | None = Field(default=None, ge=0)
    sample: bool | None = None
    temperature: float | None = Field(default=None, ge=1e-3)
    top_k: int | None = Field(default=None, ge=1)
    top_p: float | None = Field(default=None, gt=0, le=1)
    mbr: Annotated[str, AfterValidator(one_metric)] | None = None
    samples: int | None = Field(default=None, ge=2, le=MAX_BEAM_SIZE)
    min_length: int = Field(default=1, ge=0)
    max_length: int | None = Field(default=None, ge=1, le=MAX_LENGTH)  # None: from the data
    no_repeat: int = Field(default=0, ge=0)
    # In bf16, near-ties go either way, and a caption would depend on its batch and machine.
    precision: Precision = "fp32"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        method = _method(vars(self))
        self._completed(self.only_for(method, _KEYS[method], among=_SEARCH_KEYS))
        self._completed({"sample": self.beam_size is None})
        if self.beam_size and self.beam_size % (self.groups or 1):
            raise ValueError(f"{self.groups} groups do not divide a beam of {self.beam_size}")
        if self.mbr and self.beam_size == 1:
            raise ValueError("mbr has no effect on greedy decoding. Widen the beam, or sample")
        if self.max_length is not None and self.min_length > self.max_length:
            raise ValueError(f"min_length is above max_length, {self.max_length}. Lower it")
        return self

    def changed(self, **changes: Any) -> Decoding:
        """Stored settings that the newly chosen search does not read are left behind."""
        changes = {key: value for key, value in changes.items() if value is not None}
        kept = self.model_dump(exclude_none=True)
        if changes.keys() & SEARCHES:
            kept = {key: value for key, value in kept.items() if key not in {*SEARCHES, "groups"}}
        unread = _SEARCH_KEYS - _KEYS[_method(kept | changes)].keys()
        return Decoding.checked({key: kept[key] for key in kept.keys() - unread} | changes)

    def check_unlimited(self, task: str) -> None:
        """For a task whose input decides what an output holds."""
        for key in ("min_length", "max_length", "no_repeat"):
            if getattr(self, key) != Decoding.model_fields[key].default:
                raise InputError(
                    f"{key} does not apply to {task}: the input decides what an output holds. "
                    "Leave it out."
                )

    def check_raw_scores(self, asked: Collection[str] = ()) -> None:
        """Refuse what would misread a beam-optimized model's scores."""
        unfit = {
            "mbr": self.mbr,
            "sample": self.sample,
            "groups": self.diversity is not None,
            "length_penalty": self.length_penalty and "length_penalty" in asked,
        }
        if refused := list(filter(unfit.get, unfit)):
            raise no_probabilities(refused[0])

    @property
    def metrics(self) -> list[str]:
        return [self.mbr] if self.mbr else []

    def check_named(self, asked: Collection[str], run: object) -> None:
        """`asked` holds the keys that the user gave; the rest came from the `run`."""
        if is_plugin(self.mbr) and "mbr" not in asked:
            raise InputError(
                f"{run} decodes with {self.mbr}, and code that a run names is never "
                "imported. Name it yourself as mbr, or choose another search, such as a beam."
            )

    def width(self, n_best: int) -> int:
        """Rows for each input."""
        return self.beam_size or self.samples or n_best

    def search(
        self,
        policy: Decoder,
        batch: Batch,
        seed: Sequence[int] | None,
        n_best: int = 1,
        constraints: Sequence[Constraint] = (),
    ) -> Hypotheses:
        """Candidates for the `n_best`; with `mbr`, all that it is to choose from."""
        constraints = [*constraints, MinLength(self.min_length, policy.tokenizer.ends)]
        constraints += [NoRepeat(self.no_repeat)] if self.no_repeat else []
        options = self.model_dump(include=_SEARCH_KEYS, exclude_none=True)
        options |= {"max_length": self.max_length, "constraints": constraints}
        if self.sample:
            return sample(policy, batch, seed=seed, **{"samples": n_best, **options})
        if is_beam_optimized(policy):  # A run's length penalty is for its other stages.
            options.pop("length_penalty", None)
        if options.pop("beam_size") == 1 and not is_beam_optimized(policy):
            return greedy(policy, batch, **options)
        size = self.width(n_best)
        return beam_search(
            policy, batch, beam_size=size, n_best=size if self.mbr else n_best, **options
        )


def decoding_keys(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those among a function's arguments that were given. `beam` is short for `beam_size`."""
    keys = {k: v for k, v in arguments.items() if k in Decoding.model_fields and v is not None}
    if (beam := arguments.get("beam")) is not None and keys.setdefault("beam_size", beam) != beam:
        raise InputError("beam and beam_size are one setting. Give one of them.")
    return keys


def _method(values: dict[str, Any]) -> str:
    unchosen = values.get("sample") is None and values.get("beam_size") is None
    if values.get("sample") or (values.get("mbr") and unchosen):
        return "minimum Bayes risk" if values.get("mbr") else "sampling"
    if values.get("beam_size") == 1:
        return "greedy decoding"
    return "beam search" if values.get("groups") in (None, 1) else "diverse beam search"
