"""run.json: what a run was made from, and whether another job is the same one."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from seqcritic.errors import some
from seqcritic.runs.source import DataSource

# A run may go on with other values of these: they change how it is computed, and not what.
FREE_KEYS = ("device", "trackers", "micro_batch", "gradient_checkpointing", "checkpoint_every")


@dataclass(frozen=True)
class Pin:
    """A model made elsewhere, at exactly the weights that the run used."""

    name: str | None
    revision: str | None


@dataclass(frozen=True)
class Origin:
    run: str
    stage: str
    weights: str  # Their digest.


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int
    first_format: int  # That in which the run was begun.
    version: str
    task: str
    data: DataSource
    splits: dict[str, str]  # A fingerprint of each.
    ratings: str | None  # Their fingerprint.
    encoder: Pin | None
    pretrained: Pin | None  # With no name, the run holds a copy.
    constraints: list[str]  # The user's.
    origin: Origin | None
    notes: list[str]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        values = {"origin" if key == "from" else key: value for key, value in stored.items()}
        parts = {"data": DataSource, "encoder": Pin, "pretrained": Pin, "origin": Origin}
        values |= {key: kind(**values[key]) for key, kind in parts.items() if values[key]}
        return cls(**values)

    def as_json(self) -> dict[str, Any]:
        values = asdict(self) | {"data": self.data.as_json()}
        return {"from" if key == "origin" else key: value for key, value in values.items()}

    def differences(self, new: Manifest) -> list[str]:
        """What keeps the job `new` from resuming this run, its recipe aside."""
        found = [
            f"the {split} split has other inputs or references"
            for split in self.splits | new.splits
            if self.splits.get(split) != new.splits.get(split)
        ]
        if (self.origin and self.origin.weights) != (new.origin and new.origin.weights):
            found.append("--from gives other starting weights")
        if self.pretrained != new.pretrained:
            found.append("the pretrained model is not the same")
        if self.ratings != new.ratings:
            found.append("the ratings are not the same")
        if self.constraints != new.constraints:
            found.append(f"its constraints were {some(self.constraints) or 'none'}")
        return found

    def recipe_differences(self, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
        """Between its own recipe's keys and another's."""
        if self.first_format != self.format:  # It may have recorded no tokenizer.
            old = {"tokenize": new.get("tokenize")} | old
        return [
            f"{key} was {old.get(key, 'not set')} and is now {new.get(key, 'not set')}"
            for key in (old | new if old["stages"] == new["stages"] else ["stages"])
            if old.get(key) != new.get(key) and key.rpartition(".")[2] not in FREE_KEYS
        ]
