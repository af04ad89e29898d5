"""The control: the same recipe, with cross-entropy in the place of each other objective."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from seqcritic.config.overrides import Override
from seqcritic.config.recipe import Recipe
from seqcritic.errors import InputError
from seqcritic.objectives.cross_entropy import CrossEntropyStage
from seqcritic.objectives.rating_stages import RatingStage
from seqcritic.objectives.stage import Stage
from seqcritic.runs.sweep import CONTROL

_FIXED = ("name", "objective", "epochs", "max_steps", "batch_size")


def split_control_keys(
    overrides: list[Override], control: bool
) -> tuple[list[Override], dict[str, Any] | None]:
    """The recipe's overrides and, with a `control`, the keys of `--set control.KEY=VALUE`."""
    if not control:
        return overrides, None
    prefix = f"{CONTROL}."
    keys = {key.removeprefix(prefix): value for key, value in overrides if key.startswith(prefix)}
    if fixed := [key for key in keys if key in _FIXED]:
        raise InputError(
            f"--set {prefix}{fixed[0]}: a control is cross-entropy on the very batches of the "
            "stage that it stands beside. Leave it out."
        )
    return [(key, value) for key, value in overrides if not key.startswith(prefix)], keys


def as_control(
    recipe: Recipe, keys: Mapping[str, Any], earlier: Sequence[Stage], referenced: bool
) -> Recipe:
    """Of a resolved recipe. `earlier` holds the stages that made its starting weights."""
    if rated := [stage.name for stage in recipe.stages if isinstance(stage, RatingStage)]:
        raise InputError(
            f"--control learns from references, and the {rated[0]} stage from ratings. Sweep its "
            f"objective instead: --set {rated[0]}.objective=ratings-off-policy,ratings-control."
        )
    if not referenced:
        raise InputError("--control learns from references, and the data has none. Leave it out.")
    if all(stage.objective == "cross-entropy" for stage in recipe.stages):
        raise InputError("--control has no effect: every stage is cross-entropy. Leave it out.")
    stages = []
    for place, stage in enumerate(recipe.stages):
        if stage.objective != "cross-entropy":
            stage = _control_of(stage, [*earlier, *recipe.stages[: place + 1]], keys)
        stages.append(stage)
    if len({stage.name.lower() for stage in stages}) < len(stages):
        raise InputError(f"--control adds -{CONTROL} to a stage's name. Rename the one so named.")
    # It is scored on the rewards that it no longer trains on.
    general = recipe.general.changed(metrics=recipe.metrics)
    control = replace(recipe, general=general, stages=tuple(stages))
    if unscored := [name for name in control.metrics if name not in recipe.metrics]:
        raise InputError(f"--set {CONTROL}.select_by: add {unscored[0]} to the recipe's metrics.")
    return control


def _control_of(stage: Stage, so_far: Sequence[Stage], keys: Mapping[str, Any]) -> Stage:
    """Only the loss changes. It is the one that the model was last trained with."""
    smoothings = [vars(each).get("label_smoothing") for each in reversed(so_far)]
    values = stage.model_dump(include=set(Stage.model_fields)) | {
        "name": f"{stage.name[:56]}-{CONTROL}",
        "objective": "cross-entropy",
        "select_by": stage.selection,
        "label_smoothing": next((each for each in smoothings if each is not None), 0.0),
    }
    return CrossEntropyStage.checked(values | dict(keys), lambda key: f"--set {CONTROL}.{key}")
