"""The run folder: where each part lives, and how it is read and written."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seqcritic.errors import InputError
from seqcritic.formats.example import Id
from seqcritic.io.writing import PARTIAL, replacing, write_json, write_text, writing
from seqcritic.runs.manifest import Manifest
from seqcritic.runs.migrations import FORMAT, migrated

# After a stage's name, in the place of its chosen weights.
LAST = "@last"  # Its last ones. They are scored if the stage kept its starting ones.
START = "@start"  # Its starting ones. They are scored if they are trained, and no stage's.


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest_file = self.path / "run.json"
        self.recipe_file = self.path / "recipe.toml"
        self.vocabulary_file = self.path / "vocabulary.json"
        self.subwords_file = self.path / "tokenizer.json"
        self.frequencies_file = self.path / "frequencies.npz"
        self.base_folder = self.path / "base"
        self.estimator_file = self.path / "estimator.safetensors"
        self.seen_file = self.path / "trained_on.txt"
        self.ids_file = self.path / "image_ids.json"
        self.gallery_file = self.path / "gallery.json"
        self.inputs_file = self.path / "validation_inputs.json"
        self.status_file = self.path / "status.json"
        self.log_file = self.path / "log.jsonl"
        self.results_file = self.path / "results.json"
        self.report_file = self.path / "report.html"

    def weights_file(self, stage: str) -> Path:
        name = "last" if stage.endswith(LAST) else "weights"
        return self.path / "stages" / stage.removesuffix(LAST) / f"{name}.safetensors"

    def checkpoint_file(self, stage: str) -> Path:
        return self.path / "stages" / stage / "checkpoint.safetensors"

    def outputs_file(self, stage: str, split: str, suffix: str = ".json") -> Path:
        name, at, weights = stage.partition("@")
        return self.path / "stages" / name / f"{split}{at}{weights}{suffix}"

    def statistics_file(self, stage: str, split: str) -> Path:
        return self.outputs_file(stage, split, ".npz")

    def before_file(self, stage: str) -> Path:
        """The scores of its starting weights, which it needs until it has a result."""
        return self.path / "stages" / stage / "before.json"

    def changed_file(self, stage: str) -> Path:
        """Like the gallery, for the validation inputs that the stage helped and hurt most."""
        return self.path / "stages" / stage / "changed.json"

    def files(self) -> list[Path]:
        """What the run is made of, which no other command may overwrite."""
        named = [file for name, file in vars(self).items() if name.endswith("_file")]
        return [*named, *self.path.glob("stages/*/*"), *self.base_folder.glob("*")]

    @property
    def is_started(self) -> bool:
        return self.manifest_file.exists()

    def manifest(self) -> Manifest:
        if not self.is_started:
            raise InputError(f"{self.path} is not a run. Give the folder that train --out made.")
        with self.whole(self.manifest_file):
            stored = migrated(self.read(self.manifest_file))
            if stored.get("format") == FORMAT:
                return Manifest.from_json(stored)
        raise InputError(
            f"{self.path} has run format {stored.get('format')}, and this version of "
            f"seqcritic reads format {FORMAT}. Upgrade seqcritic, or use the one that made it."
        )

    @contextmanager
    def whole(self, file: Path) -> Iterator[None]:
        """We write each file at once, so one that does not parse was damaged afterwards."""
        try:
            yield
        except Exception:  # Each parser has errors of its own.
            raise InputError(
                f"{file} is missing or damaged. Copy the run's folder again, whole."
            ) from None

    def read(self, file: Path) -> Any:
        with self.whole(file):
            return json.loads(file.read_bytes())

    @property
    def first_format(self) -> int:
        """That in which it was begun."""
        return self.manifest().first_format if self.is_started else FORMAT

    def check_unused(self) -> None:
        if self.path.is_file() or any(not p.name.startswith(".") for p in self.path.glob("*")):
            raise InputError(f"{self.path} holds other files. Give --out a new or empty folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout  # Slow to import, and scoring never needs it.

        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another command is training in {self.path}. Wait for it, or choose another --out."
            ) from None
        try:
            # By a command that was killed, or by safetensors within it.
            for left in [*self.path.rglob(f".*{PARTIAL}"), *self.path.rglob(".tmp??????")]:
                left.unlink()
            yield
        finally:
            lock.release()

    def results(self) -> dict[str, dict[str, Any]]:
        """The finished stages, in order."""
        return self.read(self.results_file)["stages"] if self.results_file.exists() else {}

    def add_result(self, stage: str, result: dict[str, Any]) -> None:
        write_json(self.results_file, {"stages": {**self.results(), stage: result}})

    def finished_stage(self, name: str | None) -> str:
        """`name` if that stage is finished; without one, the last that is."""
        self.manifest()
        finished = list(self.results())
        if not finished:
            raise InputError(f"{self.path} has no finished stage. Run its train line again.")
        if name is not None and name not in finished:
            raise InputError(
                f"{self.path} has no finished stage {name!r}. Choose from {', '.join(finished)}."
            )
        return name or finished[-1]

    def outputs(self, stage: str, split: str = "validation") -> dict[Id, str]:
        """Of a finished stage. Whatever they are called, a row opens with its id and its text."""
        rows = self.read(self.outputs_file(stage, split))
        return {key: text for key, text, *_ in map(dict.values, rows)}

    def statistics(self, stage: str, split: str = "validation") -> dict[str, NDArray[np.float64]]:
        """[items, k] for each metric, in the order of `outputs`. Format 3 stored none."""
        if not (file := self.statistics_file(stage, split)).exists():
            return {}
        with self.whole(file), np.load(file, allow_pickle=False) as arrays:
            return {name: arrays[f"arr_{n}"] for n, name in enumerate(arrays["names"].tolist())}

    def write_statistics(self, stage: str, split: str, tables: Mapping[str, ArrayLike]) -> None:
        """By number, since a metric's name may be no name for a file in an archive."""
        with replacing(self.statistics_file(stage, split)) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, *tables.values(), names=list(tables))

    def gallery(self) -> list[dict[str, Any]]:
        return self.read(self.gallery_file)

    def trained_on(self) -> set[bytes]:
        """Digests of the inputs that these weights were trained on, in this run or before it."""
        with self.whole(self.seen_file):
            *lines, last = self.seen_file.read_text(encoding="ascii").split()
            if int(last) != len(lines):
                raise ValueError
            return set(map(bytes.fromhex, lines))

    def write_trained_on(self, digests: Collection[bytes]) -> None:
        """With their count, since a shorter list would let some of them be held out."""
        write_text(
            self.seen_file, "\n".join([*sorted(map(bytes.hex, digests)), f"{len(digests)}\n"])
        )

    def frequencies(self) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
        """The training split's n-gram hashes, how many items hold each, and how many there are."""
        if not (self.frequencies_file.exists() or self.ids_file.exists()):
            raise InputError(f"{self.path} is no captioner, and has no CIDEr-D frequencies.")
        with (
            self.whole(self.frequencies_file),
            np.load(self.frequencies_file, allow_pickle=False) as arrays,
        ):
            return arrays["keys"], arrays["counts"], int(arrays["items"])

    def write_frequencies(self, keys: ArrayLike, counts: ArrayLike, items: int) -> None:
        with replacing(self.frequencies_file) as scratch, scratch.open("wb") as file:
            np.savez(file, keys=keys, counts=counts, items=items)

    def log(self) -> list[dict[str, Any]]:
        """Whole records: a kill may have left half a line at the end."""
        text, records = self.log_file.read_bytes() if self.log_file.exists() else b"", []
        for line in text.split(b"\n")[:-1]:
            with suppress(ValueError):  # A power cut can leave zeros. Only the charts lose by it.
                records.append(json.loads(line))
        return records

    def drop_from_log(self, stage: str) -> None:
        kept = [json.dumps(record) + "\n" for record in self.log() if record["stage"] != stage]
        write_text(self.log_file, "".join(kept))

    def append_log(self, record: dict[str, Any]) -> None:
        with (
            writing(self.log_file),
            self.log_file.open("a", encoding="utf-8", newline="\n") as file,
        ):
            file.write(json.dumps(record) + "\n")


def split_stage(typed: str | Path) -> tuple[str, str | None]:
    """RUN or RUN:STAGE. A Windows drive's colon is part of RUN."""
    folder, _, stage = str(typed).rpartition(":")
    return (folder, stage) if folder and RunFolder(folder).is_started else (str(typed), None)


def headline_split(result: dict[str, Any]) -> str:
    return "test" if "test" in result["splits"] else "validation"
