"""Everything that `train` settles and checks before the long work starts."""

from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import tomli_w

from seqcritic.api.source import DataSource, fingerprint
from seqcritic.api.stored import StoredStage
from seqcritic.data.features import FeatureCache
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.errors import InputError, some
from seqcritic.formats.dataset import Dataset
from seqcritic.formats.example import Id
from seqcritic.formats.files import write_json, write_text
from seqcritic.formats.gallery import gallery_of
from seqcritic.formats.photos import digest
from seqcritic.formats.run import FORMAT, RunFolder, id_key
from seqcritic.metrics.base import References
from seqcritic.metrics.cider import Frequencies
from seqcritic.models.encoders import open_encoder
from seqcritic.models.hardware import Hardware
from seqcritic.progress import say
from seqcritic.rewards.image_text import PhotoMetrics
from seqcritic.training.fitting import fit_to_text
from seqcritic.training.recipe import Recipe, load_recipe
from seqcritic.version import __version__


@dataclass(frozen=True)
class Job:
    recipe: Recipe  # With everything that follows from the data filled in.
    dataset: Dataset
    vocabulary: Vocabulary
    features: FeatureCache
    hardware: Hardware
    photo_metrics: PhotoMetrics
    origin: StoredStage | None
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
            f"the {split} split has other captions or photos"
            for split in stored["splits"] | self.header["splits"]
            if stored["splits"].get(split) != self.header["splits"].get(split)
        ]
        if (stored["from"] or {}).get("weights") != (self.header["from"] or {}).get("weights"):
            differences.append("--from gives other starting weights")
        if differences:
            raise InputError(
                f"{run.path} holds a different job: {some(differences, 8, '; ')}. "
                "Repeat the first command to resume it, or choose another --out."
            )

    def record(self, run: RunFolder) -> None:
        """Write what a run holds from its start. The header comes first and claims the folder."""
        examples = [example for split in self.dataset.splits.values() for example in split]
        write_json(run.header_file, self.header)
        write_text(run.recipe_file, tomli_w.dumps(self.recipe.as_dict()))
        write_json(run.vocabulary_file, self.vocabulary.words)
        own_ids, digests = [e for e in examples if e.id != e.source.name], self.features.digests
        write_json(run.ids_file, {id_key(e.source, digests[e.source]): e.id for e in own_ids})
        seen = {digests[example.source] for example in self.dataset.splits["train"]}
        seen |= self.origin.run.trained_on() if self.origin else set()
        write_text(run.seen_file, "".join(f"{photo.hex()}\n" for photo in sorted(seen)))
        counted = Frequencies.of(References(e.references for e in self.dataset.splits["train"]))
        run.write_frequencies(counted.keys, counted.counts, counted.items)
        write_json(run.gallery_file, gallery_of(self.dataset))


def plan(recipe: Recipe, source: DataSource, origin: StoredStage | None, run: RunFolder) -> Job:
    first = recipe.stages[0]
    if origin:
        _inherit(recipe, origin)
        say(f"Starting from the {origin.stage} stage of {origin.run.path}.")
    elif first.needs_trained_model:
        raise InputError(
            f"The recipe opens with a {first.objective} stage, but policy gradients need a trained "
            "model. Put a cross-entropy stage first, or start from a run with --from."
        )
    hardware = Hardware.choose(recipe.general.device, recipe.general.precision)
    Hardware.choose(recipe.general.device, recipe.decoding.precision)
    if not run.is_started:
        run.check_unused()

    dataset = source.load(recipe.data)
    # A resumed or continued run keeps its encoder, even if the hub has moved on.
    earlier = run if run.is_started else origin.run if origin else None
    pinned = earlier.header()["encoder"] if earlier else {}
    revision = pinned["revision"] if pinned.get("name") == recipe.model.encoder else None
    encoder = open_encoder(recipe.model.encoder, recipe.model.grid, hardware, revision)
    wanted = [*recipe.metrics, recipe.decoding.mbr]
    photo_metrics = PhotoMetrics(wanted, recipe.general.image_text_model, hardware)
    features = FeatureCache(encoder)
    features.check([example for split in dataset.splits.values() for example in split])

    if origin and (leaked := _leaked(dataset, features, origin.run)):
        source = replace(source, not_held_out=[*source.not_held_out, *leaked])
        dataset = source.load(recipe.data)
    vocabulary = fit_to_text(
        recipe, dataset.splits["train"], origin.vocabulary() if origin else None
    )

    sizes = ", ".join(f"{len(examples):,} {name}" for name, examples in dataset.splits.items())
    notes = [
        *dataset.notes,
        *_shared_photos(dataset, features),
        f"Images: {sizes}. Vocabulary: {len(vocabulary.words):,} words.",
    ]
    places = {
        key: str(Path(p).absolute()) for key in ("path", "images") if (p := vars(source)[key])
    }
    header = {
        "format": FORMAT,
        "version": __version__,
        "data": asdict(source) | places,
        "splits": {name: fingerprint(split, features) for name, split in dataset.splits.items()},
        "encoder": {"name": recipe.model.encoder, "revision": encoder.revision},
        "from": origin and _described(origin),
        "notes": notes,
    }
    return Job(recipe, dataset, vocabulary, features, hardware, photo_metrics, origin, header)


def _inherit(recipe: Recipe, origin: StoredStage) -> None:
    """Give the recipe the origin's model, and its data and decoding keys where it sets none."""
    theirs = origin.recipe()
    for key in recipe.given["model"]:
        wanted, found = getattr(recipe.model, key), getattr(theirs.model, key)
        if key != "dropout" and wanted != found:
            raise InputError(
                f"model.{key} is {wanted!r}, but the model in {origin.run.path} has {found!r}. "
                "With --from, leave it out."
            )
    recipe.model = theirs.model.model_copy(
        update={key: getattr(recipe.model, key) for key in recipe.given["model"]}
    )
    theirs.decoding.max_length = None  # It follows from the data, which may be other data.
    recipe.decoding = theirs.decoding.changed(**recipe.given["decoding"])
    recipe.data = theirs.data.model_copy(update=recipe.given["data"])


def _leaked(dataset: Dataset, features: FeatureCache, origin: RunFolder) -> list[Id]:
    """Held-out photos that the starting weights were trained on."""
    seen, theirs = origin.trained_on(), origin.header()["splits"]
    return [
        example.id
        for name, examples in dataset.splits.items()
        if name != "train" and fingerprint(examples, features) != theirs.get(name)
        for example in examples
        if features.digests[example.source] in seen
    ]


def _described(origin: StoredStage) -> dict[str, str]:
    weights = digest(origin.run.weights_file(origin.stage)).hex()
    return {"run": str(origin.run.path), "stage": origin.stage, "weights": weights}


def _shared_photos(dataset: Dataset, features: FeatureCache) -> list[str]:
    by_content = {
        name: {features.digests[example.source]: example.id for example in examples}
        for name, examples in dataset.splits.items()
    }
    notes = []
    for (one, seen), (other, photos) in combinations(by_content.items(), 2):
        if both := [name for content, name in photos.items() if content in seen]:
            notes.append(
                f"{len(both):,} {other} photo(s) are also in {one}, under another name, which "
                f"flatters the scores: {some(both)}."
            )
    return notes
