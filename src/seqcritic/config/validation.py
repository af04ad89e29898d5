"""Refusing what cannot work together."""

from seqcritic.config.recipe import Recipe
from seqcritic.errors import InputError
from seqcritic.metrics.selection import NOT_METRICS, RATING
from seqcritic.objectives.beam_optimization import BeamOptimizationStage
from seqcritic.objectives.later_stages import RewardStage
from seqcritic.objectives.rating_stages import OnPolicyStage, RatingStage
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.source import DataSource


def check_stages(recipe: Recipe, trained: bool, beam_optimized: bool, constraints: bool) -> None:
    """Can each stage start from the one before, and be decoded as the recipe says?

    The first two flags are of the starting weights; `constraints` are the user's.
    """
    if not trained and recipe.stages[0].needs_trained_model:
        raise InputError(
            f"The recipe opens with a {recipe.stages[0].objective} stage, which needs a trained "
            "model. Put a cross-entropy stage first, or start from a run or a model with --from."
        )
    for stage in recipe.stages:
        if beam_optimized and stage.needs_probabilities:
            raise InputError(
                f"The {stage.name} stage samples, and a beam-optimized model has no "
                "probabilities to sample from. Put beam optimization last."
            )
        if isinstance(stage, BeamOptimizationStage):
            # A stage may keep the weights that it starts with, so this is never undone.
            beam_optimized = True
            if not (stage.constrained or recipe.task.constrained or constraints):
                raise InputError(
                    f"{stage.name}.constrained: this run has no constraints. Leave it out."
                )
    recipe.check_decoding(recipe.decoding, beam_optimized)


def check_inputs(recipe: Recipe, source: DataSource) -> None:
    """Is all that the recipe needs given, and all that is given needed?"""
    recipe.input_kind.check_source(source)
    if source.separate_rows and source.format == FORMAT:
        recipe.task.check_separable()
    if source.ratings and recipe.task.constrained:
        raise InputError(f"Ratings are for captions and text, not {recipe.task.name}.")
    rating = [s for s in recipe.stages if isinstance(s, RatingStage) or RATING in s.selection]
    if bool(rating) != bool(source.ratings):
        raise InputError(
            f"The {rating[0].name} stage needs ratings. Give them with --ratings."
            if rating
            else "No stage of this recipe reads --ratings. Use --recipe ratings."
        )
    seeing = {stage.image_text for stage in recipe.stages if isinstance(stage, OnPolicyStage)}
    if len(seeing) > 1 or (True in seeing and recipe.input_kind.kind != "photos"):
        raise InputError("image_text needs photos, and one value for the run's one estimator.")
    for stage in recipe.stages:
        for name in stage.reward if isinstance(stage, RewardStage) else ():
            if name in NOT_METRICS:
                remedy = (
                    "Use a ratings-on-policy stage" if name == RATING else "It is for select_by"
                )
                raise InputError(f"{stage.name}: {name} is no reward. {remedy}.")
        if not source.path and (stage.needs_references or not isinstance(stage, RatingStage)):
            raise InputError(f"The {stage.name} stage needs references. Give DATA.")
    if not source.path and recipe.needs_references:
        raise InputError("metrics need references. Give DATA, or leave them out.")
