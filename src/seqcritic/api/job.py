"""Everything that `train` settles and checks before the long work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import tomli_w

from seqcritic.api.coherence import check_inputs, check_stages, inherit
from seqcritic.api.rated import load_ratings
from seqcritic.api.source import DataSource, content_of, fingerprint
from seqcritic.api.stored import StoredStage, open_features, store_vocabulary, stored_vocabulary
from seqcritic.data.features import FeatureCache
from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example, Id
from seqcritic.formats.files import TextFile, write_json, write_text
from seqcritic.formats.gallery import gallery_of
from seqcritic.formats.photos import digest
from seqcritic.formats.run import FORMAT, RunFolder, id_key
from seqcritic.formats.splits import Dataset
from seqcritic.formats.tasks import TEXT
from seqcritic.metrics.base import References
from seqcritic.metrics.cider import Frequencies
from seqcritic.models.hardware import Hardware
from seqcritic.progress import say
from seqcritic.rewards.image_text import PhotoMetrics
from seqcritic.search.constraints import Constraint, MakeConstraint
from seqcritic.search.structures import structure_of
from seqcritic.training.fitting import Fitted, fit_to_text
from seqcritic.training.ratings import Ratings
from seqcritic.training.recipe import Recipe, load_recipe
from seqcritic.version import __version__


@dataclass(frozen=True)
class Job:
    recipe: Recipe  # With everything that follows from the data filled in.
    dataset: Dataset
    fitted: Fitted
    ratings: Ratings | None
    features: FeatureCache | None  # None for text.
    constraints: Sequence[Constraint]
    hardware: Hardware
    photo_metrics: PhotoMetrics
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
            keys = old | new if old["stages"] == new["stages"] else ["stages"]
            differences += [
                f"{key} was {old.get(key, 'not set')} and is now {new.get(key, 'not set')}"
                for key in keys
                if old.get(key) != new.get(key)
            ]
        differences += [
            f"the {split} split has other inputs or references"
            for split in stored["splits"] | self.header["splits"]
            if stored["splits"].get(split) != self.header["splits"].get(split)
        ]
        if (stored["from"] or {}).get("weights") != (self.header["from"] or {}).get("weights"):
            differences.append("--from gives other starting weights")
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
        seen = {content_of(example, self.features) for example in self.trained_on}
        seen |= self.origin.run.trained_on() if self.origin else set()
        write_text(run.seen_file, "".join(f"{content.hex()}\n" for content in sorted(seen)))
        write_json(run.gallery_file, gallery_of(self.dataset))
        if self.features:
            examples = [example for split in self.dataset.splits.values() for example in split]
            own_ids, digests = [e for e in examples if e.id != e.photo.name], self.features.digests
            ids = {id_key(e.photo, digests[e.photo]): e.id for e in own_ids}
            if self.origin and not self.header["data"]["path"]:  # Rated texts are no corpus.
                ids = TextFile(self.origin.run.ids_file).json()
                run.write_frequencies(*self.origin.run.frequencies())
            else:
                counted = Frequencies.of(References(e.references for e in self.fitted.examples))
                run.write_frequencies(counted.keys, counted.counts, counted.items)
            write_json(run.ids_file, ids)


def plan(
    recipe: Recipe,
    source: DataSource,
    origin: StoredStage | None,
    run: RunFolder,
    own: Mapping[str, MakeConstraint],  # The user's constraints, by name.
) -> Job:
    if origin:
        inherit(recipe, origin, same_lengths=not source.path)
        say(f"Starting from the {origin.stage} stage of {origin.run.path}.")
    check_stages(recipe, origin, bool(own))
    check_inputs(recipe, source)
    hardware = Hardware.choose(recipe.general.device, recipe.general.precision)
    Hardware.choose(recipe.general.device, recipe.decoding.precision)
    if not run.is_started:
        run.check_unused()

    known = source.load(recipe) if source.path else None
    rated = load_ratings(source, recipe, known) if source.ratings else None
    dataset = known or (rated and rated.as_dataset())
    assert dataset
    earlier = run if run.is_started else origin.run if origin else None
    features = open_features(recipe.model, hardware, earlier)
    wanted = [*recipe.metrics, recipe.decoding.mbr]
    photo_metrics = PhotoMetrics(wanted, recipe.general.image_text_model, hardware)
    if features:
        examples = [example for split in dataset.splits.values() for example in split]
        features.check([*examples, *(rated.examples if rated and known else [])])

    if known and origin and (leaked := _leaked(dataset, features, origin.run)):
        source = replace(source, not_held_out=[*source.not_held_out, *leaked])
        dataset = source.load(recipe)
    given_away = rated.seen(dataset, features) if rated and known else []
    source = replace(source, left_out=[example.id for example in given_away])
    dataset = source.without_left_out(dataset, recipe.task)
    learned = origin.vocabulary() if origin else None
    if recipe.task is TEXT and run.subwords_file.exists() and not learned:
        learned = stored_vocabulary(run)  # Another release of tokenizers may merge differently.
    fitted = fit_to_text(recipe, dataset.splits["train"], learned)
    vocabulary, item = fitted.vocabulary, recipe.task.item
    ratings = rated.ratings if rated else None
    if rated:
        rated.fit(recipe, vocabulary, references=bool(known))
    constraints = [*structure_of(vocabulary), *(make(vocabulary) for make in own.values())]

    sizes = ", ".join(f"{len(examples):,} {name}" for name, examples in dataset.splits.items())
    notes = [
        *dataset.notes,
        *(rated.notes if rated else []),
        *_shared_inputs(dataset, features),
        f"{item.capitalize()}s: {sizes}. Vocabulary: {len(vocabulary.words):,} tokens.",
        *fitted.notes,
    ]
    revision = features and features.encoder.revision
    header = {
        "format": FORMAT,
        "version": __version__,
        "task": recipe.task.name,
        "data": source.as_json(),
        "splits": {name: fingerprint(split, features) for name, split in dataset.splits.items()},
        "ratings": rated and fingerprint(rated.examples, features, rated=True),
        "encoder": features and {"name": recipe.model.encoder, "revision": revision},
        "constraints": list(own),
        "from": origin and _described(origin),
        "notes": notes,
    }
    trained_on = [*fitted.examples, *given_away, *(ratings.train if ratings else [])]
    parts = fitted, ratings, features, constraints, hardware, photo_metrics
    return Job(recipe, dataset, *parts, origin, trained_on, header)


def _leaked(dataset: Dataset, features: FeatureCache | None, origin: RunFolder) -> list[Id]:
    """Held-out inputs that the starting weights were trained on."""
    seen, theirs = origin.trained_on(), origin.header()["splits"]
    return [
        example.id
        for name, examples in dataset.splits.items()
        if name != "train" and fingerprint(examples, features) != theirs.get(name)
        for example in examples
        if content_of(example, features) in seen
    ]


def _described(origin: StoredStage) -> dict[str, str]:
    weights = digest(origin.run.weights_file(origin.stage)).hex()
    return {"run": str(origin.run.path), "stage": origin.stage, "weights": weights}


def _shared_inputs(dataset: Dataset, features: FeatureCache | None) -> list[str]:
    by_content = {
        name: {content_of(example, features): example.id for example in examples}
        for name, examples in dataset.splits.items()
    }
    notes = []
    for (one, seen), (other, inputs) in combinations(by_content.items(), 2):
        if both := [name for content, name in inputs.items() if content in seen]:
            what = (
                f"photo(s) are also in {one}, under another name"
                if features
                else f"input(s) are also in {one}"
            )
            notes.append(f"{len(both):,} {other} {what}, which flatters the scores: {some(both)}.")
    return notes
