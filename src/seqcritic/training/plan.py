"""Everything that `train` settles and checks before the long work starts."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from seqcritic.config.resolve import Request, resolve_data, resolve_start
from seqcritic.distributed import DistributedContext
from seqcritic.errors import InputError
from seqcritic.inference.checkpoint import Checkpoint
from seqcritic.io.encodings import check_all_used
from seqcritic.io.images import digest
from seqcritic.metrics.registry import load_models
from seqcritic.models.hardware import Hardware
from seqcritic.progress import say
from seqcritic.runs.folder import RunFolder, split_stage
from seqcritic.runs.manifest import Manifest, Origin
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.sweep import refuse_sweep
from seqcritic.search.constraints import MakeConstraint
from seqcritic.training.held_out import held_out_notes, load_or_borrow, without_leaks
from seqcritic.training.job import Job
from seqcritic.training.rated import load_ratings
from seqcritic.training.trackers import check_trackers
from seqcritic.version import __version__


def find_start(typed: str | Path | None) -> tuple[Checkpoint | None, str | None]:
    """What `--from` names: a stage of a run, or a pretrained model."""
    if typed is None:
        return None, None
    if RunFolder(split_stage(typed)[0]).is_started:
        return Checkpoint.find(typed), None
    refuse_sweep(typed)
    path = Path(typed)
    # A mistyped runs/a must not be looked up on the hub.
    local = path.exists() or len(path.parts) > 2 or (path.parent != Path() and path.parent.is_dir())
    if (local or ":" in path.name) and not (path / "config.json").is_file():
        raise InputError(
            f"{typed} is not a run, and holds no config.json. Give the folder that train --out "
            "made, a model's folder, or its name on the Hugging Face hub."
        )
    return None, str(typed)


def plan(request: Request, origin: Checkpoint | None, custom: Mapping[str, MakeConstraint]) -> Job:
    """`custom` holds the user's constraints."""
    (recipe, tokenizer), run, source = resolve_start(request), request.run, request.source
    if origin:
        say(f"Starting from the {origin.name} stage of {origin.run.path}.")
    functions = request.plugins.functions(recipe.all_metrics)
    general, task, reader = recipe.general, recipe.task, recipe.reader
    check_trackers(general.trackers)
    hardware = Hardware.choose(
        general.device, general.precision, DistributedContext.join(general.device)
    )
    Hardware.choose(general.device, recipe.decoding.precision)
    if not run.is_started:
        run.check_unused()
        check_all_used(source.encoding, reader.files(source))

    known = None
    if source.path:
        source, known = load_or_borrow(source, reader, origin)
    rated = load_ratings(source, recipe, known) if source.ratings else None
    dataset = known or (rated and rated.as_dataset())
    assert dataset
    shape = (
        origin.recipe.model.feature_shape(origin.weights()) if origin and source.features else ()
    )
    inputs = recipe.model.open_inputs(task, hardware, request.earlier_run, shape)
    options = recipe.metric_options(hardware, training=True, functions=functions)
    load_models(recipe.all_metrics, options)
    inputs.check([*dataset.examples, *(rated.examples if rated and known else [])])

    if known and origin:
        source, dataset = without_leaks(source, reader, dataset, origin, inputs)
    given_away = rated.seen(dataset, inputs) if rated and known else []
    source = replace(source, left_out=[example.id for example in given_away])
    dataset = reader.without_left_out(source, dataset)
    splits = {name: inputs.fingerprint(split) for name, split in dataset.splits.items()}
    is_new = bool(known and origin and origin.run.manifest().splits["train"] != splits["train"])
    ratings = rated.ratings if rated else None
    recipe, fitted = resolve_data(request, recipe, tokenizer, dataset, ratings, is_new)

    # Now, and not at the step or the evaluation that would meet the input.
    model, tokenizer = recipe.model, fitted.tokenizer
    model.check_examples(tokenizer, dataset.held_out)
    generates = any(stage.generates for stage in recipe.stages)
    model.check_room(fitted, dataset.held_out, recipe.decoding.max_length or 1, generates)
    if rated:
        rated.check_lengths(tokenizer)

    sizes = ", ".join(f"{len(examples):,} {name}" for name, examples in dataset.splits.items())
    manifest = Manifest(
        format=FORMAT,
        first_format=run.first_format,
        version=__version__,
        task=task.name,
        data=source,
        splits=splits,
        ratings=inputs.fingerprint(rated.examples) if rated else None,
        encoder=inputs.pin,
        pretrained=model.pin(tokenizer),
        constraints=list(custom),
        origin=_described(origin) if origin else None,
        notes=[
            *dataset.notes,
            *(rated.notes if rated else []),
            *held_out_notes(dataset, inputs),
            f"{task.item.capitalize()}s: {sizes}. Vocabulary: {len(tokenizer.words):,} tokens.",
            *fitted.notes,
        ],
    )
    return Job(
        run=run,
        manifest=manifest,
        recipe=recipe,
        dataset=dataset,
        fitted=fitted,
        ratings=ratings,
        inputs=inputs,
        constraints=[*task.constraints(tokenizer), *(make(tokenizer) for make in custom.values())],
        hardware=hardware,
        metric_options=replace(options, tokenize=recipe.general.tokenize),
        origin=origin,
        trained_on=[*fitted.examples, *given_away, *(ratings.train if ratings else [])],
    )


def _described(origin: Checkpoint) -> Origin:
    return Origin(str(origin.run.path), origin.name, digest(origin.weights_file).hex())
