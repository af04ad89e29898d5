"""A sweep's folder: ordinary runs side by side, and sweep.json, which lists them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.io.writing import write_json
from seqcritic.runs.folder import RunFolder

FORMAT = 1
MOST_VARIANTS = 256
SEED = "seed"
CONTROL = "control"  # Its table for --set, and part of the names of its folder and its stages.

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Variant:
    name: str  # Of its folder.
    values: dict[str, Any]  # Of the swept keys. A control has those of the first that it serves.
    control: str | None = None  # The variant that is its control.
    is_control: bool = False


class SweepFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.file = self.path / "sweep.json"
        # It is claimed, locked and read as a run's folder is, and has a page in the same place.
        self.folder = RunFolder(path)

    @property
    def is_started(self) -> bool:
        return self.file.exists()

    def run(self, variant: Variant) -> RunFolder:
        return RunFolder(self.path / variant.name)

    def variants(self) -> list[Variant]:
        """In the order in which they were asked for. Some may not have started."""
        if not self.is_started:
            return []
        stored = self.folder.read(self.file)
        with self.folder.whole(self.file):
            if stored["format"] == FORMAT:
                variants = [Variant(**each) for each in stored["variants"]]
                if not variants or any(not _is_name(variant.name) for variant in variants):
                    raise ValueError
                return variants
        raise InputError(
            f"{self.path} has sweep format {stored['format']}, and this version of seqcritic "
            f"reads format {FORMAT}. Upgrade seqcritic, or use the one that made it."
        )

    def started(self) -> list[Variant]:
        return [variant for variant in self.variants() if self.run(variant).is_started]

    def earlier_run(self) -> RunFolder:
        """The one that says where the data is, for a line that does not."""
        return next(map(self.run, self.started()), self.folder)

    def write(self, variants: Sequence[Variant]) -> None:
        write_json(self.file, {"format": FORMAT, "variants": list(map(asdict, variants))})


def find_sweep(typed: str | Path) -> tuple[SweepFolder | None, str | None]:
    """SWEEP or SWEEP:STAGE."""
    folder, _, stage = str(typed).rpartition(":")
    if folder and SweepFolder(folder).is_started:
        return SweepFolder(folder), stage
    return SweepFolder(typed) if SweepFolder(typed).is_started else None, None


def variant_of(run: RunFolder) -> Variant | None:
    """None for a run that is in no sweep."""
    path = run.path.resolve()
    return next((v for v in SweepFolder(path.parent).variants() if v.name == path.name), None)


def refuse_sweep(typed: str | Path, more: str = "") -> None:
    """For a command that takes one run."""
    if sweep := find_sweep(typed)[0]:
        example = sweep.run((sweep.started() or sweep.variants())[0]).path
        raise InputError(
            f"{sweep.path} is a sweep. Give one of its runs, such as {example}. {more}".strip()
        )


def check_size(variants: int) -> None:
    if variants > MOST_VARIANTS:
        raise InputError(
            f"That makes {variants:,} runs, and a sweep holds at most {MOST_VARIANTS}. Give fewer "
            "values, or divide them among several sweeps."
        )


def folder_name(values: Mapping[str, Any], taken: Collection[str], first: str = "") -> str:
    """As in baseline=greedy,seed=0. Any system can hold it, even one that ignores case."""
    ends = [key.rpartition(".")[2] for key in values]
    parts = [first] if first else []
    for (key, value), end in zip(values.items(), ends, strict=True):
        if key != SEED:
            parts.append(f"{_safe(end if ends.count(end) == 1 else key)}={_safe(spelled(value))}")
    stem, used = ",".join(parts)[:_LONGEST_NAME], {name.lower() for name in taken}
    for number in count(1):
        numbered = stem if number == 1 else f"{stem}-{number}"
        name = f"{numbered},{SEED}={_safe(spelled(values[SEED]))}".lstrip(",")
        if name.lower() not in used:
            break
    return name


def spelled(value: Any) -> str:
    """A setting, much as --set takes it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        if list(value.values()) == [1.0]:  # A mix of one metric.
            return str(next(iter(value)))
        return "{" + ", ".join(f"{key}={spelled(each)}" for key, each in value.items()) + "}"
    return str(value)


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]+", "-", text).strip("-.")[:40]


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w=,.+-]+", name)) and "=" in name
