"""What follows from the training text: the vocabulary, the length limit and what can be learned."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

from seqcritic.data.subwords import Subwords
from seqcritic.data.transitions import Transitions, actions_of, is_reduction
from seqcritic.data.vocabulary import Vocabulary, usual_min_count
from seqcritic.data.words import WordBag
from seqcritic.errors import InputError, some
from seqcritic.formats.conllu import tree_of
from seqcritic.formats.example import Example
from seqcritic.formats.tasks import CAPTIONS, PARSING, TEXT
from seqcritic.metrics.tokenizer import tokenize
from seqcritic.models.policy import MAX_LENGTH
from seqcritic.models.pretrained.tokenizer import HubTokenizer, needs_template
from seqcritic.training.recipe import Recipe
from seqcritic.training.sections import Model

MAX_WORDS_PER_IMAGE = 4096
MOST_TOKENS_TOGETHER = 4096  # Of one source's references. Attention's cost is the square of it.
MOST_NEW_TOKENS = 10_000
UNREFERENCED_LENGTH = 64  # The length limit, where no reference suggests one.


@dataclass
class Fitted:
    vocabulary: Vocabulary | HubTokenizer
    examples: list[Example]  # Those that train.
    lengths: list[int] | None = None  # Of each example, to batch by.
    notes: list[str] = field(default_factory=list)

    def leave_out(self, unfit: Sequence[bool], why: str) -> None:
        pairs = list(zip(self.examples, unfit, strict=True))
        self.examples = [example for example, out in pairs if not out]
        if places := [example.place for example, out in pairs if out]:
            self.notes.append(f"Left {len(places):,} out of training {why}: {some(places, 2)}.")
        if len(self.examples) < 2:
            raise InputError(f"Too little is left to train on. {' '.join(self.notes)}")


def fit_to_text(
    recipe: Recipe,
    examples: Sequence[Example],
    known: Vocabulary | HubTokenizer | None,
    grow: bool = False,
) -> Fitted:
    """Fill in the recipe's open keys. A trained model brings its own vocabulary, `known`."""
    notes: list[str] = []
    if isinstance(known, HubTokenizer):
        fitted, lengths = _fit_pretrained(recipe, examples, known)
    else:
        check_no_chats(examples)
        if known and grow and not recipe.task.constrained:  # Those read a new word as its shape.
            known = _grown(known, examples, notes)
        fit = _fit_captions if recipe.task is CAPTIONS else _fit_texts
        fitted, lengths = fit(recipe, examples, known)
    fitted.notes += notes
    lengths.sort()
    if recipe.decoding.max_length is None and not recipe.task.constrained:
        # For captions, room for all but one in a thousand.
        share = 0.999 if recipe.task is CAPTIONS else 1
        longest = lengths[math.ceil(share * len(lengths)) - 1] if lengths else UNREFERENCED_LENGTH
        recipe.decoding = recipe.decoding.changed(max_length=longest)
    for stage in recipe.stages:
        stage.fit(lengths)
    return fitted


def check_no_chats(examples: Iterable[Example]) -> None:
    """A built-in model has no chat template."""
    if chat := next((example for example in examples if example.turns), None):
        raise InputError(needs_template(chat))


def _grown(known: Vocabulary, examples: Sequence[Example], notes: list[str]) -> Vocabulary:
    """With every new token or, if there are very many, with the commonest."""
    texts = (t for e in examples for t in (e.source, *e.references) if isinstance(t, str))
    counts = known.lacks(texts)
    if not (new := sorted(counts, key=lambda token: (-counts[token], token))[:MOST_NEW_TOKENS]):
        return known
    left = f" The {len(counts) - len(new):,} rarest stay unknown." if len(counts) > len(new) else ""
    notes.append(f"The vocabulary grew by {len(new):,} token(s): {some(new)}.{left}")
    return known.grown(new)


def _fit_captions(
    recipe: Recipe, examples: Sequence[Example], vocabulary: Vocabulary | None
) -> tuple[Fitted, list[int]]:
    """With each reference's length in tokens, EOS included."""
    counts: Counter[str] = Counter()
    lengths = []
    for example in examples:
        captions = [tokenize(text) for text in example.references]
        sizes = [len(words) for words in captions]
        if max(sizes, default=0) >= MAX_LENGTH or sum(sizes) > MAX_WORDS_PER_IMAGE:
            raise InputError(
                f"{example.place}: {example.id} is past the limit of {MAX_LENGTH - 1:,} words a "
                f"caption or {MAX_WORDS_PER_IMAGE:,} an image. Shorten or remove captions."
            )
        lengths += [size + 1 for size in sizes]
        for words in captions:
            counts.update(words)

    remedy = "The model of --from keeps its own words: train a new one for these captions."
    if vocabulary is None:
        remedy = "Check the captions, or lower model.min_count."
        vocabulary = Vocabulary.from_counts(counts, _min_count(recipe, counts))
    _check_known(sum(counts[word] for word in vocabulary.words), counts.total(), remedy)
    return Fitted(vocabulary, list(examples)), lengths


def _fit_texts(
    recipe: Recipe, examples: Sequence[Example], known: Vocabulary | None
) -> tuple[Fitted, list[int]]:
    fitted = _with_both_sides(examples)
    if recipe.task is PARSING:
        vocabulary = _fit_trees(recipe, fitted, known)
    elif known:
        vocabulary = known
    elif recipe.task is TEXT:
        texts = (text for e in fitted.examples for text in (e.text, *e.references))
        vocabulary = Subwords.learn(texts, _built_in(recipe).subwords or 0)
    else:
        counts = _word_counts(fitted.examples)
        vocabulary = WordBag.learn(counts, _min_count(recipe, counts))

    fitted.vocabulary, sizes, unknown = vocabulary, [], 0
    for example in fitted.examples:
        sides = [
            vocabulary.encode_source(example.text),
            *map(vocabulary.encode, example.references),
        ]
        sizes.append(tuple(map(len, sides)))
        unknown += sum(ids.count(vocabulary.unk) for ids in sides)
    total = sum(map(sum, sizes))
    _check_known(total - unknown, total, "The model of --from keeps its own: train a new one.")
    return fitted, _keep_short(recipe, fitted, sizes)


def _fit_pretrained(
    recipe: Recipe, examples: Sequence[Example], tokenizer: HubTokenizer
) -> tuple[Fitted, list[int]]:
    fitted = _with_both_sides(examples)
    fitted.vocabulary, sizes = tokenizer, []
    for example in fitted.examples:
        source = tokenizer.encode_input(example) if recipe.task is TEXT else []
        sizes.append((len(source), *(len(tokenizer.encode(text)) for text in example.references)))
    sizes = _keep_fitting(
        fitted,
        sizes,
        tokenizer.has_room,
        f"for being past the model's {tokenizer.positions} positions",
    )
    return fitted, _keep_short(recipe, fitted, sizes)


def _with_both_sides(examples: Sequence[Example]) -> Fitted:
    fitted = Fitted(Vocabulary([]), list(examples))
    fitted.leave_out([not (e.source and all(e.references)) for e in examples], "for an empty side")
    return fitted


def _keep_short(recipe: Recipe, fitted: Fitted, sizes: list[tuple[int, ...]]) -> list[int]:
    """From each example's lengths, the input's first, to those of the references that are kept."""
    limit = recipe.data.max_tokens or MAX_LENGTH
    sizes = _keep_fitting(
        fitted,
        sizes,
        lambda source, target: source <= limit and target <= min(limit, MAX_LENGTH),
        f"for having over {limit} tokens on a side (data.max_tokens)",
    )
    if recipe.task is not CAPTIONS:
        parts = [
            part for pair in zip(fitted.examples, sizes, strict=True) for part in _in_parts(*pair)
        ]
        fitted.examples, fitted.lengths = [e for e, _ in parts], [size for _, size in parts]
    return [size for sides in sizes for size in sides[1:]]


def _keep_fitting(
    fitted: Fitted, sizes: list[tuple[int, ...]], fits: Callable[[int, int], bool], why: str
) -> list[tuple[int, ...]]:
    """An input goes only if none of its references fits beside it. Gives the sizes that stay."""
    unfit, trimmed = [], []
    for number, (source, *targets) in enumerate(sizes):
        kept = [fits(source, target) for target in targets or [1]]
        unfit.append(not any(kept))
        if any(kept) and not all(kept):
            example = fitted.examples[number]
            references = tuple(compress(example.references, kept))
            fitted.examples[number] = replace(example, references=references)
            sizes[number] = (source, *compress(targets, kept))
            trimmed.append(example.place)
    if trimmed:
        fitted.notes.append(
            f"Left out some references of {len(trimmed):,} input(s) {why}: {some(trimmed, 2)}."
        )
    fitted.leave_out(unfit, why)
    return [own for own, out in zip(sizes, unfit, strict=True) if not out]


def _in_parts(example: Example, sizes: tuple[int, ...]) -> list[tuple[Example, int]]:
    """With the length to batch each by. A stock phrase may have thousands of references."""
    source, *targets = sizes
    if (count := math.ceil(sum(targets) / MOST_TOKENS_TOGETHER)) <= 1:
        return [(example, max(source, sum(targets)))]
    return [
        (
            replace(example, references=example.references[n::count]),
            max(source, sum(targets[n::count])),
        )
        for n in range(count)
    ]


def _fit_trees(recipe: Recipe, fitted: Fitted, known: Vocabulary | None) -> Vocabulary:
    built = [actions_of(tree_of(example.references[0])) for example in fitted.examples]
    fitted.leave_out([not actions for actions in built], "as non-projective or many-rooted trees")
    reductions = [set(filter(is_reduction, actions)) for actions in built if actions]
    if known:
        words = set(known.words)
        fitted.leave_out([not own <= words for own in reductions], "for a label that --from lacks")
        return known
    if not (labels := sorted(set().union(*reductions))):
        raise InputError("No training tree has two words. Give longer sentences.")
    counts = _word_counts(fitted.examples)
    return Transitions.learn(counts, _min_count(recipe, counts), labels)


def _word_counts(examples: Sequence[Example]) -> Counter[str]:
    return Counter(word for example in examples for word in example.text.split())


def _built_in(recipe: Recipe) -> Model:
    assert isinstance(recipe.model, Model)
    return recipe.model


def _min_count(recipe: Recipe, counts: Counter[str]) -> int:
    model = _built_in(recipe)
    model.min_count = model.min_count or usual_min_count(counts)
    return model.min_count


def _check_known(known: int, total: int, remedy: str) -> None:
    if total and (share := known / total) < 0.5:
        raise InputError(f"The vocabulary knows only {share:.0%} of the training text. {remedy}")
