"""Everything that `train` settles and checks before the long work starts."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from seqcritic.api.coherence import check_inputs, check_stages
from seqcritic.api.held_out import load_or_borrow, without_leaks
from seqcritic.api.job import Job
from seqcritic.api.rated import load_ratings
from seqcritic.api.source import DataSource, content_of, fingerprint
from seqcritic.api.stored import (
    StoredStage,
    feature_shape,
    open_photos,
    stored_vocabulary,
)
from seqcritic.data.photo_set import PhotoSet
from seqcritic.errors import some
from seqcritic.formats.captions import QUESTION
from seqcritic.formats.encodings import check_all_used
from seqcritic.formats.photos import digest
from seqcritic.formats.run import FORMAT, RunFolder
from seqcritic.formats.splits import Dataset
from seqcritic.formats.tasks import TEXT
from seqcritic.metrics.registry import load_models
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.models.pretrained.settings import PretrainedModel
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.rewards.base import Reward
from seqcritic.search.constraints import MakeConstraint
from seqcritic.search.structures import structure_of
from seqcritic.team import Team
from seqcritic.training.fitting import Fitted, check_no_chats, fit_to_text
from seqcritic.training.goals import fit_goals
from seqcritic.training.recipe import Recipe
from seqcritic.training.stages import CrossEntropyStage
from seqcritic.training.trackers import check_trackers
from seqcritic.version import __version__


def plan(
    recipe: Recipe,
    source: DataSource,
    origin: StoredStage | None,
    run: RunFolder,
    own: Mapping[str, MakeConstraint],  # The user's constraints, by name.
    functions: Mapping[str, Reward],  # The user's rewards and metrics.
    tokenizer: HubTokenizer | None,  # Of a pretrained model.
) -> Job:
    check_stages(recipe, origin, bool(own))
    check_inputs(recipe, source)
    check_trackers(recipe.general.trackers)
    team = Team.join(recipe.general.device)
    hardware = Hardware.choose(recipe.general.device, recipe.general.precision, team)
    Hardware.choose(recipe.general.device, recipe.decoding.precision)
    if not run.is_started:
        run.check_unused()
        check_all_used(source.encoding, source.files(recipe.task))
    is_older = run.first_format != FORMAT

    known = None
    if source.path:
        source, known = load_or_borrow(source, recipe, origin)
    rated = load_ratings(source, recipe, known) if source.ratings else None
    dataset = known or (rated and rated.as_dataset())
    assert dataset
    earlier = run if run.is_started else origin.run if origin else None
    referenced = bool(known and known.splits["train"][0].references)
    if not referenced and "metrics" not in recipe.given[""]:
        recipe.general.metrics = []
    shape = feature_shape(origin.weights()) if origin and source.features else None
    features = open_photos(recipe, hardware, earlier, shape)
    options = MetricOptions(
        None, None, recipe.general.image_text_model, hardware, True, None, functions
    )
    load_models([*recipe.metrics, *recipe.decoding.metrics], options)
    if features:
        examples = [example for split in dataset.splits.values() for example in split]
        features.check([*examples, *(rated.examples if rated and known else [])])

    if known and origin:
        source, dataset = without_leaks(source, recipe, dataset, origin, features)
    given_away = rated.seen(dataset, features) if rated and known else []
    source = replace(source, left_out=[example.id for example in given_away])
    dataset = source.without_left_out(dataset, recipe.task)
    learned = tokenizer or (origin.vocabulary() if origin else None)
    if recipe.task is TEXT and run.subwords_file.exists() and not learned:
        learned = stored_vocabulary(run)  # Another release of tokenizers may merge differently.
    splits = {name: fingerprint(split, features) for name, split in dataset.splits.items()}
    decided = _ask_as_the_data_does(recipe, dataset) + fit_goals(recipe, dataset, keep=is_older)
    other_text = bool(
        known and origin and origin.run.header()["splits"]["train"] != splits["train"]
    )
    fitted = fit_to_text(recipe, dataset.splits["train"], learned, other_text and not is_older)
    if not tokenizer:
        check_no_chats(example for split in dataset.splits.values() for example in split)
    vocabulary, item = fitted.vocabulary, recipe.task.item
    ratings = rated.ratings if rated else None
    if tokenizer:
        _check_room(tokenizer, recipe, fitted, dataset)
    if rated:
        rated.fit(recipe, vocabulary, referenced)
    constraints = [*structure_of(vocabulary), *(make(vocabulary) for make in own.values())]

    sizes = ", ".join(f"{len(examples):,} {name}" for name, examples in dataset.splits.items())
    notes = [
        *dataset.notes,
        *(rated.notes if rated else []),
        *_shared_inputs(dataset, features),
        *_empty_references(dataset),
        f"{item.capitalize()}s: {sizes}. Vocabulary: {len(vocabulary.words):,} tokens.",
        *fitted.notes,
        *decided,
    ]
    encoder = getattr(recipe.model, "encoder", None)
    header = {
        "format": FORMAT,
        "first_format": run.first_format,
        "version": __version__,
        "task": recipe.task.name,
        "data": source.as_json(),
        "splits": splits,
        "ratings": rated and fingerprint(rated.examples, features),
        "encoder": features and encoder and {"name": encoder, "revision": features.revision},
        "pretrained": tokenizer and _pinned(tokenizer.hub),
        "constraints": list(own),
        "from": origin and _described(origin),
        "notes": notes,
    }
    trained_on = [*fitted.examples, *given_away, *(ratings.train if ratings else [])]
    metrics = replace(options, tokenize=recipe.general.tokenize)
    parts = fitted, ratings, features, constraints, hardware, metrics
    return Job(recipe, dataset, *parts, origin, trained_on, header)


def _check_room(tokenizer: HubTokenizer, recipe: Recipe, fitted: Fitted, dataset: Dataset) -> None:
    """Now, and not at the step or the evaluation that would meet the input."""
    if recipe.task is not TEXT or tokenizer.positions is None:
        return
    longest = recipe.decoding.max_length or 1
    sampled = any(not isinstance(stage, CrossEntropyStage) for stage in recipe.stages)
    held_out = [e for name, split in dataset.splits.items() if name != "train" for e in split]
    # An example's length is at least that of its input, so short ones need no second look.
    sizes = zip(fitted.examples, fitted.lengths or (), strict=True)
    long = [e for e, size in sizes if sampled and not tokenizer.has_room(size, longest)]
    for example in [*held_out, *long]:
        tokenizer.check_room(example, len(tokenizer.encode_input(example)), longest)


def _ask_as_the_data_does(recipe: Recipe, dataset: Dataset) -> list[str]:
    """A chat about a photo has a prompt of its own. Returns a note."""
    if not (question := dataset.splits["train"][0].columns.get(QUESTION)):
        return []
    if getattr(recipe.model, "prompt", None) is None or "prompt" in recipe.given["model"]:
        return [f"Every chat asks {question!r}. The answers are read, and that is not."]
    assert isinstance(recipe.model, PretrainedModel)
    recipe.model.prompt = question
    return [f"Every chat asks {question!r}, so that is the prompt."]


def _pinned(hub: HubModel) -> dict[str, str | None]:
    """With no name, the run holds a copy."""
    return {"name": None if hub.is_local else hub.name, "revision": hub.revision}


def _described(origin: StoredStage) -> dict[str, str]:
    weights = digest(origin.weights_file).hex()
    return {"run": str(origin.run.path), "stage": origin.name, "weights": weights}


def _empty_references(dataset: Dataset) -> list[str]:
    held_out = (e for name, own in dataset.splits.items() if name != "train" for e in own)
    if not (places := [e.place for e in held_out if e.source and e.references == ("",)]):
        return []
    return [f"{len(places):,} held-out input(s) are scored against an empty text: {some(places)}."]


def _shared_inputs(dataset: Dataset, features: PhotoSet | None) -> list[str]:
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
