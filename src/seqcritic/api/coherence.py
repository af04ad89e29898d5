"""Fitting a recipe to the run that it starts from, and refusing what cannot work together."""

from seqcritic.api.source import DataSource
from seqcritic.api.stored import StoredStage
from seqcritic.data.precomputed import PRECOMPUTED
from seqcritic.errors import InputError
from seqcritic.formats.run import FORMAT
from seqcritic.formats.tasks import CAPTIONS, TEXT
from seqcritic.metrics.selection import NOT_METRICS, RATING
from seqcritic.models.pretrained.settings import LANGUAGES, PretrainedModel
from seqcritic.training.rating_stages import OnPolicyStage, RatingStage
from seqcritic.training.recipe import Recipe
from seqcritic.training.stages import BeamOptimizationStage, RewardStage

# The [model] keys that the same weights can be used with any value of.
_WEIGHTLESS = (
    "dropout",
    "gradient_checkpointing",
    "prompt",
    "system",
    "max_input",
    "tiles",
    *LANGUAGES,
)


def check_stages(recipe: Recipe, origin: StoredStage | None, own_constraints: bool) -> None:
    """Can each stage start from the one before, and be decoded as the recipe says?"""
    trained = origin or isinstance(recipe.model, PretrainedModel)
    if not trained and recipe.stages[0].needs_trained_model:
        raise InputError(
            f"The recipe opens with a {recipe.stages[0].objective} stage, which needs a trained "
            "model. Put a cross-entropy stage first, or start from a run or a model with --from."
        )
    raw, given = bool(origin and origin.is_beam_optimized), recipe.given["decoding"]
    recipe.decoding.check_for(recipe.task, raw)
    for stage in recipe.stages:
        if raw and stage.needs_probabilities:
            raise InputError(
                f"The {stage.name} stage samples, and a beam-optimized model has no "
                "probabilities to sample from. Put beam optimization last."
            )
        # A stage may keep the weights that it starts with, so this is never undone.
        if isinstance(stage, BeamOptimizationStage):
            raw = True
            recipe.decoding.check_for(recipe.task, raw)
            if "beam_size" not in given:
                recipe.decoding = recipe.decoding.changed(beam_size=stage.test_beam_size, **given)
            if not (stage.constrained or recipe.task.constrained or own_constraints):
                raise InputError(
                    f"{stage.name}.constrained: this run has no constraints. Leave it out."
                )


def inherit(recipe: Recipe, origin: StoredStage, same_lengths: bool) -> None:
    """Give the recipe the origin's model, and its data and decoding keys where it sets none."""
    theirs = origin.recipe()
    if theirs.task is not recipe.task:
        raise InputError(
            f"{origin.run.path} was trained for the {theirs.task.name} task, and this recipe is "
            f"for {recipe.task.name}. Start from another run, or change the recipe."
        )
    for key in recipe.given["model"]:
        wanted, found = getattr(recipe.model, key), getattr(theirs.model, key, None)
        if key not in _WEIGHTLESS and wanted != found:
            raise InputError(
                f"model.{key} is {wanted!r}, but the model in {origin.run.path} has {found!r}. "
                "With --from, leave it out."
            )
    recipe.model = theirs.model.model_copy(
        update={key: getattr(recipe.model, key) for key in recipe.given["model"]}
    )
    if not same_lengths:  # It follows from the data, which may be other data.
        theirs.decoding.max_length = None
    recipe.decoding = theirs.decoding.changed(**recipe.given["decoding"])
    recipe.decoding.check_named(recipe.given["decoding"], origin.run.path)
    recipe.data = theirs.data.model_copy(update=recipe.given["data"])


def check_inputs(recipe: Recipe, source: DataSource) -> None:
    """Is all that the recipe needs given, and all that is given needed?"""
    photos = recipe.task is CAPTIONS
    precomputed = getattr(recipe.model, "encoder", None) == PRECOMPUTED
    check_places(recipe, source.images, source.features)
    if source.separate_rows and source.format == FORMAT and recipe.task is not TEXT:
        raise InputError(f"--separate-rows has no effect on {recipe.task.name}. Leave it out.")
    if precomputed and not source.features:
        raise InputError("This model reads precomputed features. Give them with --features.")
    rating = [s for s in recipe.stages if isinstance(s, RatingStage) or RATING in s.selection]
    if bool(rating) != bool(source.ratings):
        raise InputError(
            f"The {rating[0].name} stage needs ratings. Give them with --ratings."
            if rating
            else "No stage of this recipe reads --ratings. Use --recipe ratings."
        )
    seeing = {stage.image_text for stage in recipe.stages if isinstance(stage, OnPolicyStage)}
    if len(seeing) > 1 or (True in seeing and (precomputed or not photos)):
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


def check_places(recipe: Recipe, images: object, features: object) -> None:
    """Refuse --images or --features for a model that does not read them."""
    reads = "text" if recipe.task is not CAPTIONS else "images"
    reads = "features" if getattr(recipe.model, "encoder", None) == PRECOMPUTED else reads
    for option, given in {"images": images, "features": features}.items():
        if given and option != reads:
            raise InputError(
                f"--{option} has no effect on a model that reads {reads}. Leave it out."
            )
