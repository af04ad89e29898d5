"""From what was asked for to the recipe that a run stores: first by its start, then by its data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from seqcritic.config.control import as_control
from seqcritic.config.draft import Draft, load_draft
from seqcritic.config.goals import with_goals
from seqcritic.config.overrides import Override
from seqcritic.config.recipe import General, Recipe
from seqcritic.config.validation import check_inputs, check_stages
from seqcritic.data.ratings import Ratings
from seqcritic.errors import InputError
from seqcritic.formats.captions import QUESTION
from seqcritic.formats.splits import Dataset
from seqcritic.objectives.beam_optimization import BeamOptimizationStage
from seqcritic.plugins import Plugin, Plugins
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.source import DataSource
from seqcritic.sources.registry import source_for
from seqcritic.tasks.fitting import Fitted
from seqcritic.tasks.registry import TASKS, task_for

UNREFERENCED_LENGTH = 64  # The length limit, where no reference suggests one.


class Origin(Protocol):
    """The stage of an earlier run that this one starts from."""

    @property
    def run(self) -> RunFolder: ...

    @property
    def recipe(self) -> Recipe: ...

    @property
    def is_beam_optimized(self) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    run: RunFolder
    source: DataSource
    is_data_given: bool  # Or it is that of an earlier run.
    recipe: Plugin | Path | None
    overrides: Sequence[Override]
    reward: Mapping[str, float]
    tokenize: str | None
    origin: Origin | None
    model_name: str | None  # Of a pretrained model to start from.
    has_constraints: bool
    plugins: Plugins
    control: Mapping[str, Any] | None = None  # For the recipe's control instead, with these keys.

    @property
    def origin_run(self) -> RunFolder | None:
        return self.origin.run if self.origin else None

    @property
    def earlier_run(self) -> RunFolder | None:
        return self.run if self.run.is_started else self.origin_run


def resolve_start(request: Request) -> tuple[Recipe, Any]:
    """The recipe as far as it is known before the data is read, and any tokenizer that is."""
    recipe, origin = draft_of(request).validated(), request.origin
    if request.model_name:
        recipe.model.check_started_from(request.model_name)
    if origin:
        recipe = _inheriting(recipe, origin, same_lengths=not request.source.path)
    if request.tokenize:
        keys = recipe.general.model_dump() | {"tokenize": request.tokenize}
        recipe = replace(recipe, general=General.checked(keys, lambda key: f"--{key}"))
    model, tokenizer = recipe.model.starting_tokenizer(recipe.task, request.run, request.origin_run)
    trained, raw = bool(origin) or model.is_trained, bool(origin and origin.is_beam_optimized)
    check_stages(recipe, trained, raw, request.has_constraints)
    check_inputs(recipe, request.source)
    decoding, given = recipe.decoding, recipe.given["decoding"]
    for stage in recipe.stages:
        if isinstance(stage, BeamOptimizationStage) and "beam_size" not in given:
            decoding = decoding.changed(beam_size=stage.test_beam_size, **given)
    return replace(recipe, model=model, decoding=decoding), tokenizer


def resolve_data(
    request: Request,
    recipe: Recipe,
    tokenizer: Any,
    dataset: Dataset,
    ratings: Ratings | None,
    is_new_text: bool,  # To the starting weights.
) -> tuple[Recipe, Fitted]:
    """The whole recipe, and the examples that it trains on."""
    training, is_older = dataset.splits["train"], request.run.first_format != FORMAT
    referenced, notes = bool(request.source.path and training[0].references), list[str]()
    if not referenced and "metrics" not in recipe.given[""]:
        recipe = replace(recipe, general=recipe.general.changed(metrics=[]))
    model = recipe.model
    if question := training[0].columns.get(QUESTION):  # A chat about a photo has its own prompt.
        if "prompt" not in recipe.given["model"] and (asking := model.with_prompt(question)):
            model, tokenizer = asking.starting_tokenizer(
                recipe.task, request.run, request.origin_run
            )
            notes.append(f"Every chat asks {question!r}, so that is the prompt.")
        else:
            notes.append(f"Every chat asks {question!r}. The answers are read, and that is not.")
    recipe = with_goals(recipe, dataset, is_older, notes)

    fitted = Fitted(list(training), tokenizer, recipe.data.max_tokens)
    model.fit(recipe.task, fitted, grow=is_new_text and not is_older)
    fitted.notes += notes
    lengths, decoding = sorted(fitted.reference_lengths), recipe.decoding
    if decoding.max_length is None and not recipe.task.constrained:
        place = math.ceil(recipe.task.covered_share * len(lengths)) - 1
        decoding = decoding.changed(max_length=lengths[place] if lengths else UNREFERENCED_LENGTH)
    stages = tuple(
        stage.changed(**stage.keys_from_data(lengths if referenced else [], ratings))
        for stage in recipe.stages
    )
    model = model.changed(**fitted.model_keys)
    recipe = replace(recipe, model=model, decoding=decoding, stages=stages)
    if request.control is not None:
        earlier = request.origin.recipe.stages if request.origin else ()
        recipe = as_control(recipe, request.control, earlier, referenced)
    return recipe, fitted


def draft_of(request: Request) -> Draft:
    origin, earlier, data = request.origin, request.earlier_run, request.source
    keys = {"name": request.model_name} if request.model_name else {}
    if origin:
        keys = origin.recipe.model.inherited_keys()
    source = source_for(keys)
    if earlier and (origin or not (request.is_data_given or request.model_name)):
        task = TASKS[earlier.manifest().task]
    else:
        task = source.task_for(keys, request.run) or task_for(data)
    usual = source.recipe or task.recipe
    if data.ratings and (origin or source.is_trained):
        usual = "ratings"
    known, name = keys | source.keys_for(data), request.recipe or usual
    return load_draft(name, request.overrides, task, known, request.reward, request.plugins)


def _inheriting(recipe: Recipe, origin: Origin, same_lengths: bool) -> Recipe:
    """With the origin's model, and its data and decoding keys where the recipe sets none."""
    theirs, given = origin.recipe, recipe.given
    if theirs.task is not recipe.task:
        raise InputError(
            f"{origin.run.path} was trained for the {theirs.task.name} task, and this recipe is "
            f"for {recipe.task.name}. Start from another run, or change the recipe."
        )
    for key in given["model"]:
        wanted, found = getattr(recipe.model, key), getattr(theirs.model, key, None)
        if key not in recipe.model.weightless_keys and wanted != found:
            raise InputError(
                f"model.{key} is {wanted!r}, but the model in {origin.run.path} has {found!r}. "
                "With --from, leave it out."
            )
    model = recipe.model.changed(
        **{k: value for k, value in theirs.model if k not in given["model"]}
    )
    decoding = theirs.decoding
    if not same_lengths:  # It follows from the data, which may be other data.
        decoding = decoding.model_copy(update={"max_length": None})
    decoding = decoding.changed(**given["decoding"])
    decoding.check_named(given["decoding"], origin.run.path)
    return replace(
        recipe, model=model, decoding=decoding, data=theirs.data.changed(**given["data"])
    )
