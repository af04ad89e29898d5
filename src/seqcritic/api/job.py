"""A planned job: is it the one that a run folder holds, and what is written at its start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

from seqcritic.api.source import content_of
from seqcritic.api.stored import (
    StoredStage,
    store_vocabulary,
)
from seqcritic.data.photo_set import PhotoSet
from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example
from seqcritic.formats.gallery import gallery_of
from seqcritic.formats.run import FORMAT, RunFolder, id_key
from seqcritic.formats.splits import Dataset
from seqcritic.formats.writing import write_json, write_text
from seqcritic.metrics.base import References
from seqcritic.metrics.cider import Frequencies
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.encoders import HubEncoder
from seqcritic.models.hardware import Hardware
from seqcritic.search.constraints import Constraint
from seqcritic.training.fitting import Fitted
from seqcritic.training.ratings import Ratings
from seqcritic.training.recipe import Recipe, load_recipe

# A run may go on with other values of these: they change how it is computed, and not what.
_FREE_KEYS = ("device", "trackers", "micro_batch", "gradient_checkpointing", "checkpoint_every")


@dataclass(frozen=True)
class Job:
    recipe: Recipe  # With everything that follows from the data filled in.
    dataset: Dataset
    fitted: Fitted
    ratings: Ratings | None
    features: PhotoSet | None  # None for text.
    constraints: Sequence[Constraint]
    hardware: Hardware
    metric_options: MetricOptions
    origin: StoredStage | None
    trained_on: Sequence[Example]  # Inputs that no later run may be scored on.
    header: dict[str, Any]

    def check(self, run: RunFolder) -> None:
        """Refuse a folder that holds anything but this same job."""
        if not run.is_started:
            return run.check_unused()
        stored, differences = run.header(), []
        if run.recipe_file.exists():
            old, new = load_recipe(run.recipe_file).flat(), self.recipe.flat()
            if stored["first_format"] != FORMAT:
                old.setdefault("tokenize", new.get("tokenize"))
            keys = old | new if old["stages"] == new["stages"] else ["stages"]
            differences += [
                f"{key} was {old.get(key, 'not set')} and is now {new.get(key, 'not set')}"
                for key in keys
                if old.get(key) != new.get(key) and key.rpartition(".")[2] not in _FREE_KEYS
            ]
        differences += [
            f"the {split} split has other inputs or references"
            for split in stored["splits"] | self.header["splits"]
            if stored["splits"].get(split) != self.header["splits"].get(split)
        ]
        if (stored["from"] or {}).get("weights") != (self.header["from"] or {}).get("weights"):
            differences.append("--from gives other starting weights")
        if stored["pretrained"] != self.header["pretrained"]:
            differences.append("the pretrained model is not the same")
        if stored["ratings"] != self.header["ratings"]:
            differences.append("the ratings are not the same")
        if stored["constraints"] != self.header["constraints"]:
            differences.append(f"its constraints were {some(stored['constraints']) or 'none'}")
        if differences:
            raise InputError(
                f"{run.path} holds a different job: {some(differences, 8, '; ')}. "
                "Repeat the first command to resume it, or choose another --out."
            )

    def record(self, run: RunFolder) -> None:
        """Write what a run holds from its start. The header comes first and claims the folder."""
        write_json(run.header_file, self.header)
        write_text(run.recipe_file, tomli_w.dumps(self.recipe.as_dict()))
        store_vocabulary(run, self.fitted.vocabulary)
        if isinstance(encoder := getattr(self.features, "encoder", None), HubEncoder):
            encoder.hub.copy_if_local(run.base_folder)
        seen = {content_of(example, self.features) for example in self.trained_on}
        seen |= self.origin.run.trained_on() if self.origin else set()
        run.write_trained_on(seen)
        write_json(run.gallery_file, gallery_of(self.dataset, not self.header["data"]["features"]))
        if self.features:
            examples = [example for split in self.dataset.splits.values() for example in split]
            own_ids, digests = [e for e in examples if e.id != e.photo.name], self.features.digests
            ids = {id_key(e.photo, digests[e.photo]): e.id for e in own_ids}
            if self.origin and not self.header["data"]["path"]:  # Rated texts are no corpus.
                ids = self.origin.run.read(self.origin.run.ids_file)
                run.write_frequencies(*self.origin.run.frequencies())
            else:
                counted = Frequencies.of(References(e.references for e in self.fitted.examples))
                run.write_frequencies(counted.keys, counted.counts, counted.items)
            write_json(run.ids_file, ids)
