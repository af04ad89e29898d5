"""Default rewards and `select_by`, fitted to the data and to what the run is trained for."""

from collections.abc import Sequence

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.splits import Dataset
from seqcritic.metrics.translation import tokenizer_for
from seqcritic.training.rating_stages import RatingStage
from seqcritic.training.recipe import Recipe
from seqcritic.training.stages import RewardStage

BLEU_ORDER = 4
_NEED_4_GRAMS = {"sacrebleu", "bleu-4"}


def fit_goals(recipe: Recipe, dataset: Dataset, keep: bool) -> list[str]:
    """Returns notes. What the recipe writes out stays as it is, and with `keep` all goals do."""
    given = recipe.general.tokenize
    if "sacrebleu" not in [*recipe.metrics, recipe.decoding.mbr] and given:
        raise InputError("tokenize is for sacrebleu, which this run does not use. Leave it out.")
    # One tokenizer for every split, reward and stage.
    texts = (text for own in dataset.splits.values() for e in own for text in e.references)
    tokenize = given or tokenizer_for(texts)
    notes = [] if keep else _fit_stages(recipe, dataset, tokenize)
    if "sacrebleu" in [*recipe.metrics, recipe.decoding.mbr]:
        recipe.general.tokenize = tokenize
    return notes


def _fit_stages(recipe: Recipe, dataset: Dataset, tokenize: str) -> list[str]:
    goal, notes = recipe.task.goal, []
    by_character = tokenize in ("zh", "char")
    if goal in _NEED_4_GRAMS and 0 <= _long_share(dataset.splits["train"], by_character) < 0.5:
        notes.append(f"Most references are too short for {goal}'s 4-grams, so the goal is chrf.")
        goal = "chrf"

    stages = list(zip(recipe.stages, recipe.given_in_stages, strict=True))
    for stage, given in stages:
        if isinstance(stage, RewardStage) and "reward" not in given:
            stage.reward = {goal: 1.0}
    rewards = [stage.reward for stage in recipe.stages if isinstance(stage, RewardStage)]
    for stage, given in stages:
        if "select_by" not in given and not isinstance(stage, RewardStage | RatingStage):
            stage.select_by = dict(rewards[0]) if rewards else {goal: 1.0}
        blind = stage.selection.keys() <= _NEED_4_GRAMS
        if blind and _long_share(dataset.splits["validation"], by_character) == 0:
            raise InputError(
                f"{stage.name}: no validation reference has {BLEU_ORDER} words, so "
                f"{' + '.join(stage.selection)} cannot tell checkpoints apart. Use another metric, "
                f"as in --set {stage.name}.select_by=chrf."
            )
    return notes


def _long_share(examples: Sequence[Example], by_character: bool) -> float:
    """Of the references, those that hold a 4-gram; -1 where there are none."""
    texts = [text for example in examples for text in example.references]
    long = sum(
        len(text if by_character else text.split(None, BLEU_ORDER)) >= BLEU_ORDER for text in texts
    )
    return long / len(texts) if texts else -1
