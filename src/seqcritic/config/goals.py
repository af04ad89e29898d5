"""Default rewards and `select_by`, fitted to the data and to what the run is trained for."""

from collections.abc import Sequence
from dataclasses import replace

from seqcritic.config.recipe import Recipe
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.splits import Dataset
from seqcritic.metrics.registry import reads_option, spec_of
from seqcritic.metrics.translation import tokenizer_for
from seqcritic.objectives.later_stages import RewardStage
from seqcritic.objectives.rating_stages import RatingStage
from seqcritic.objectives.stage import Stage

SHORT_TEXTS_GOAL = "chrf"


def with_goals(recipe: Recipe, dataset: Dataset, keep: bool, notes: list[str]) -> Recipe:
    """What the recipe writes out stays as it is, and with `keep` all goals do."""
    if (given := recipe.general.tokenize) and not reads_option(recipe.all_metrics, "tokenize"):
        raise InputError("tokenize is for sacrebleu, which this run does not use. Leave it out.")
    # One tokenizer for every split, reward and stage.
    tokenize = given or tokenizer_for(text for e in dataset.examples for text in e.references)
    if not keep:
        by_character = tokenize in ("zh", "char")
        goal = _goal(recipe.task.goal, dataset.splits["train"], by_character, notes)
        recipe = replace(recipe, stages=_aimed_at(goal, recipe))
        for stage in recipe.stages:
            _check_selection(stage, dataset.splits["validation"], by_character)
    if reads_option(recipe.all_metrics, "tokenize"):
        recipe = replace(recipe, general=recipe.general.changed(tokenize=tokenize))
    return recipe


def _goal(usual: str, examples: Sequence[Example], by_character: bool, notes: list[str]) -> str:
    words = spec_of(usual).fewest_words
    if words == 1 or not 0 <= _long_share(examples, words, by_character) < 0.5:
        return usual
    notes.append(
        f"Most references are too short for {usual}'s {words}-grams, so the goal is "
        f"{SHORT_TEXTS_GOAL}."
    )
    return SHORT_TEXTS_GOAL


def _aimed_at(goal: str, recipe: Recipe) -> tuple[Stage, ...]:
    stages, given = list(recipe.stages), recipe.given_in_stages
    for place, stage in enumerate(stages):
        if isinstance(stage, RewardStage) and "reward" not in given[place]:
            stages[place] = stage.changed(reward={goal: 1.0})
    rewards = [stage.reward for stage in stages if isinstance(stage, RewardStage)]
    for place, stage in enumerate(stages):
        if "select_by" not in given[place] and not isinstance(stage, RewardStage | RatingStage):
            stages[place] = stage.changed(select_by=rewards[0] if rewards else {goal: 1.0})
    return tuple(stages)


def _check_selection(stage: Stage, examples: Sequence[Example], by_character: bool) -> None:
    words = min(spec_of(n).fewest_words if n in stage.metrics else 1 for n in stage.selection)
    if words > 1 and _long_share(examples, words, by_character) == 0:
        raise InputError(
            f"{stage.name}: no validation reference has {words} words, so "
            f"{' + '.join(stage.selection)} cannot tell checkpoints apart. Use another metric, "
            f"as in --set {stage.name}.select_by={SHORT_TEXTS_GOAL}."
        )


def _long_share(examples: Sequence[Example], words: int, by_character: bool) -> float:
    """Of the references, those that have so many words; -1 where there are none."""
    texts = [text for example in examples for text in example.references]
    long = sum(len(text if by_character else text.split(None, words)) >= words for text in texts)
    return long / len(texts) if texts else -1
