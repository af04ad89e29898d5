"""Against a naive version that scores every prefix by itself, with gradients."""

import math
from collections import Counter

import numpy as np
import pytest
import torch

from seqcritic.data.words import WordBag
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.objectives.base import Progress
from seqcritic.objectives.beam_optimization import BeamOptimization, find_violations
from seqcritic.objectives.cross_entropy import CrossEntropy, references_of
from seqcritic.objectives.schedule import Schedule
from seqcritic.search import beam
from seqcritic.search.beam import beam_search
from seqcritic.search.ensemble import Ensemble
from seqcritic.search.sampling import sample
from seqcritic.search.structures import Permutation
from toy import (
    EOS,
    KINDS,
    VOCABULARY,
    WORDS,
    example,
    example_for,
    gradient,
    plain_logits,
    toy_model,
)


def successors(model, item, prefixes, legal):
    """Every one-token extension with its score, best first."""
    every = [(*prefix, word) for prefix in prefixes for word in legal(prefix)]
    logits = plain_logits(model, item, every).gather(2, torch.tensor(every)[..., None])[..., 0]
    scored = dict(
        zip(every, logits.sum(1) if model.scoring == "sum" else logits[:, -1], strict=True)
    )
    return dict(sorted(scored.items(), key=lambda pair: -pair[1].item()))


def smoothed_bleu(output, reference):
    precisions, halves = [], 1
    for n in range(1, min(len(output), 4) + 1):
        ours, theirs = (
            Counter(s[i : i + n] for i in range(len(s) - n + 1)) for s in (output, reference)
        )
        matches = (ours & theirs).total()
        halves *= 1 if matches else 2
        precisions.append((matches or 1 / halves) / ours.total())
    return math.prod(precisions) ** 0.25 * min(1, math.exp(1 - len(reference) / len(output)))


def naive(model, item, gold, size, bleu_cost, legal):
    def with_gold(prefix):
        return {*legal(prefix), *gold[len(prefix) :][: prefix == gold[: len(prefix)]]}

    prefixes, ended, reset, loss, violations = [()], {}, 0, 0, []
    for t in range(1, len(gold) + 1):
        scores = successors(model, item, prefixes, with_gold)
        if t < len(gold):
            stops = model.scoring == "sum" and next(iter(scores))[-1] == EOS
            rivals = list(scores)[:1] if stops else list(scores)[size - 1 : size]
        else:
            scores |= ended
            rivals = sorted(scores.keys() - {gold}, key=lambda y: -scores[y].item())[:1]
        if rivals and (hinge := 1 - scores[gold[:t]] + scores[rivals[0]]) > 0:
            cost = 1 - smoothed_bleu(rivals[0][reset:], gold[reset:t]) if bleu_cost else 1
            loss = loss + cost * hinge
            violations.append((reset, t, rivals[0]))
            prefixes, ended, reset = [gold[:t]], {}, t
        else:
            ended |= {y: scores[y] for y in list(scores)[:size] if y[-1] == EOS}
            prefixes = [y for y in scores if y[-1] != EOS][:size]
    return loss, violations


def check(model, items, size, bleu_cost, constraints, legal):
    batch, expected, expected_violations = model.collate(items), 0, []
    for item in items:
        for text in item.references:
            gold = tuple(model.tokenizer.encode(text))
            loss, own = naive(model, item, gold, size, bleu_cost, lambda p, e=item: legal(e, p))
            expected = expected + loss / len(item.references)
            expected_violations.append(own)

    with torch.no_grad():
        gold = references_of(model.eval(), batch)
        found = find_violations(model, batch, model.encode(batch), gold, size, constraints)
    violations = [[] for _ in expected_violations]
    for row, start, end, length, rival in zip(*(part.tolist() for part in found), strict=True):
        violations[row].append((start, end, tuple(rival[:length])))
    assert violations == expected_violations

    (chunk,) = BeamOptimization(size, bleu_cost, constraints, model.scoring)(
        model.train(), batch, Progress()
    )
    assert chunk.loss.item() == pytest.approx(expected.item(), abs=1e-6)
    torch.testing.assert_close(
        gradient(chunk.loss, model), gradient(expected, model), atol=1e-6, rtol=0
    )
    return [violation for own in violations for violation in own]


def sentence(random, words=("cat", "dog", "owl") * 3 + ("zebra",)):
    return " ".join(random.choice(words, random.integers(1, 8)))


@pytest.mark.parametrize("scoring", ["last", "sum"])
@pytest.mark.parametrize("kind", KINDS)
def test_violations_loss_and_gradient_equal_the_naive_versions(kind, scoring):
    random, seen = np.random.default_rng(0), []
    for seed, size in enumerate([2, 3, 6, 9]):
        model = toy_model(seed, dropout=0.5, sharpness=5, kind=kind)
        model.scoring = scoring
        items = [example_for(kind, i, [sentence(random) for _ in range(i + 1)]) for i in range(3)]
        seen += check(model, items, size, seed % 2, [], lambda item, prefix: (*WORDS, EOS))
    assert any(end - start > 1 for start, end, _ in seen)  # Not every step was a reset.


def test_a_rival_that_ended_earlier_competes_at_the_last_step():
    seen = []
    for seed in range(20):
        model, path = toy_model(seed, sharpness=9), ()
        model.scoring = "last"
        for _ in range(1 + seed % 2):  # The model's own favourite, so that there are few resets.
            path = next(iter(successors(model, example(0), [path], lambda _: WORDS)))
        items = [example(0, references=[VOCABULARY.decode(path)])]
        seen += check(model, items, 4, True, [], lambda item, prefix: (*WORDS, EOS))
    assert any(len(rival) < end for _, end, rival in seen)


@pytest.mark.parametrize(("size", "scoring"), [(2, "last"), (5, "last"), (4, "sum")])
def test_under_a_constraint_too(size, scoring):
    words, random = WordBag(["a", "b", "c", "d"]), np.random.default_rng(size)
    model = toy_model(sharpness=5, vocabulary=words, kind="text transformer")
    model.scoring = scoring
    texts = [sentence(random, list("abcdz")) for _ in range(6)]
    items = [Example(i, text, (text,)) for i, text in enumerate(texts)]

    def unused(item, prefix):
        return set(Counter(words.encode(item.source)[:-1]) - Counter(prefix)) or {EOS}

    assert check(model, items, size, False, [Permutation(words)], unused)


def test_training_reaches_zero_loss_and_then_decodes_the_references():
    model = toy_model(2, sharpness=1)
    items = [example(0, references=["cat dog dog owl"]), example(1, references=["owl cat"])]
    batch, optimizer = model.collate(items), torch.optim.Adam(model.parameters(), 0.005)
    objective = BeamOptimization(Schedule(start=2, end=3), scoring="last")
    for step in range(600):
        (chunk,) = (objective if step > 40 else CrossEntropy())(model, batch, Progress(1.0))
        if not chunk.loss:
            break
        optimizer.zero_grad()
        chunk.loss.backward()
        optimizer.step()
    assert (chunk.statistics["violations"][0], chunk.statistics["beam_size"][0]) == (0, 3)
    assert not gradient(chunk.loss, model).any()
    found = beam_search(model, batch, 8, beam_size=3).sequences.tolist()
    assert [VOCABULARY.decode(ids) for ids in found] == [item.references[0] for item in items]


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_pass_does_not_grow_with_the_beam(kind):
    model, item = toy_model(kind=kind), example_for(kind, 1, ["cat dog owl owl dog cat " * 5])
    sizes, force = [], model.teacher_force

    def counted(encoded, rows):
        forced = force(encoded, rows)
        sizes.append(len(forced.at[rows.mask].unique()))
        return forced

    model.teacher_force = counted
    for size in (2, 8, 64):
        list(BeamOptimization(size, scoring="last")(model, model.collate([item]), Progress()))
    assert len(sizes) == 3
    assert max(sizes) <= 2 * 31


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize(("seed", "scoring"), list(enumerate(["last", "sum"] * 2)))
def test_decoding_ranks_by_raw_logits(seed, scoring, size):
    model, items = toy_model(seed), [example(i) for i in range(4)]
    model.scoring = scoring
    found = beam_search(model, model.collate(items), 5, beam_size=size)
    for item, ids, score in zip(items, found.sequences.tolist(), found.scores, strict=True):
        prefixes, ended = [()], {}
        for length in range(1, 6):
            scores = successors(model, item, prefixes, lambda _: (*WORDS, EOS))
            prefixes = [y for y in scores if y[-1] != EOS][:size]
            done = [y for y in list(scores)[:size] if y[-1] == EOS] + prefixes * (length == 5)
            ended |= {y: scores[y].item() for y in done}
            if next(iter(scores))[-1] == EOS:
                break
        assert tuple(ids) == max(ended, key=ended.get)
        assert score.item() == pytest.approx(max(ended.values()))


def test_its_scores_are_never_read_as_probabilities_until_cross_entropy_retrains_them():
    model = toy_model()
    batch = model.collate([example(0, references=["cat"])])
    list(BeamOptimization(2, scoring="last")(model, batch, Progress()))
    copy = toy_model()
    copy.load_state_dict(model.state_dict())
    for misuse in (
        lambda: sample(copy, batch, 4),
        lambda: beam_search(copy, batch, 4, beam_size=2, length_penalty=1),
        lambda: beam_search(copy, batch, 4, beam_size=2, groups=2),
        lambda: Ensemble([copy, copy]),
    ):
        with pytest.raises(InputError, match="needs probabilities"):
            misuse()
    list(CrossEntropy()(copy, batch, Progress()))
    assert copy.scoring == "probability"


@pytest.mark.parametrize("width", [1600, 2047, 3001])
def test_top_by_blocks_equals_topk(width):
    scores = torch.randn(9, width, generator=torch.Generator().manual_seed(width))
    scores[0, -3:] += 9
    scores[1, 70:80] += 9
    for ours, theirs in zip(beam._top(scores, 6), scores.topk(6), strict=True):
        assert torch.equal(ours, theirs)
