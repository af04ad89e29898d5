"""Gradients from ratings, the KL anchor and the estimator's regression, against exact answers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from enumeration import routes
from seqcritic.objectives.base import Progress
from seqcritic.objectives.cross_entropy import CrossEntropy, WithCrossEntropy
from seqcritic.objectives.off_policy import OffPolicy
from seqcritic.objectives.regularizers import Scaled, WithKl
from seqcritic.rewards import ridge
from seqcritic.search import sampling
from seqcritic.training.held_out_scores import HeldOutRating
from toy import VOCABULARY, all_outputs, example, gradient, plain_log_probs, toy_model


def rated(photo, ratings):
    item = example(photo, references=list(ratings))
    return replace(item, columns={"ratings": tuple(ratings.values())})


ITEMS = [
    rated(0, {"cat": 0.9, "dog owl": 0.1, "": 0.3, "owl owl cat": 1.0}),
    rated(1, {"dog": 0.0, "cat cat": 0.7}),
]


def log_probs(model, item):
    return plain_log_probs(model, item, [VOCABULARY.encode(text) for text in item.references])


def advantages(item):
    return torch.tensor(item.columns["ratings"], dtype=torch.float64) - 0.4


def loss(objective, model, items=ITEMS):
    chunks = list(objective(model, model.collate(items), Progress(0, (0,))))
    return sum(chunk.loss for chunk in chunks) / sum(chunk.count for chunk in chunks)


def same_gradient(one, other, model):
    expected = gradient(other, model)
    assert expected.norm() > 1e-3
    torch.testing.assert_close(gradient(one, model), expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize("samples", [1, 2, 9])
def test_the_exact_estimator_averages_to_the_gradient_of_the_expected_rating(monkeypatch, samples):
    model, losses = toy_model(1, dropout=0.5, sharpness=1), []
    for first, second in itertools.product(*(itertools.permutations(range(n)) for n in (4, 2))):
        monkeypatch.setattr(
            sampling, "row_noise", lambda *_, o=first + second: torch.tensor(o)[:, None]
        )
        losses.append(loss(OffPolicy(0.4, samples, "exact"), model))
    # Over every output, with the unrated ones worth the baseline.
    every, value = all_outputs(4), 0
    for item in ITEMS:
        ratings = dict(
            zip(
                map(tuple, map(VOCABULARY.encode, item.references)),
                item.columns["ratings"],
                strict=True,
            )
        )
        worth = torch.tensor([ratings.get(output, 0.4) for output in every], dtype=torch.float64)
        value = value + plain_log_probs(model, item, every).exp() @ worth / 2
    same_gradient(sum(losses) / len(losses), -value, model)


@pytest.mark.parametrize("beta", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("weights", ["per-input", "per-batch"])
def test_normalized_weights(weights, beta):
    model = toy_model(1, sharpness=1)
    each = [log_probs(model, item) for item in ITEMS]
    raw = [(len(own) * own.detach().exp()) ** beta / len(own) for own in each]
    totals = [sum(w.sum() for w in raw) if weights == "per-batch" else 2 * w.sum() for w in raw]
    shares = torch.cat([w / total for w, total in zip(raw, totals, strict=True)])
    expected = -(shares * torch.cat(list(map(advantages, ITEMS))) * torch.cat(each)).sum()
    (chunk,) = OffPolicy(0.4, 8, weights, beta)(model, model.collate(ITEMS), Progress())
    same_gradient(chunk.loss / chunk.count, expected, model)
    assert chunk.statistics["effective_samples"][0] == pytest.approx(1 / shares.square().sum())


@pytest.mark.parametrize("weights", ["exact", "per-input", "per-batch"])
def test_texts_that_the_model_would_never_write_leave_everything_finite(weights):
    model, items = toy_model(sharpness=30), [rated(0, {"cat dog owl " * 60: 1, "owl dog " * 90: 0})]
    assert log_probs(model, items[0]).max() < -1000
    found = gradient(loss(OffPolicy(0.4, 8, weights, 1.0), model, items), model)
    assert found.isfinite().all()
    assert found.any() == (weights != "exact")


def test_a_text_with_an_unknown_word_has_no_exact_weight_but_still_teaches():
    model, items = toy_model(), [rated(0, {"cat zebra dog": 1.0})]
    assert not gradient(loss(OffPolicy(0.4, 8, "exact"), model, items), model).any()
    assert 0 < gradient(loss(OffPolicy(0.4), model, items), model).norm() < torch.inf


def test_ratings_at_the_baseline_or_an_alpha_of_zero_leave_cross_entropy():
    model, captions = toy_model(), [example(5, references=["dog cat"])]
    level = [rated(0, {"cat": 0.4, "owl": 0.4})]
    for alpha, items in [(5.0, level), (0.0, ITEMS)]:
        mixed = WithCrossEntropy(Scaled(OffPolicy(0.4), alpha), 1.0, captions)
        same_gradient(loss(mixed, model, items), 3 * loss(CrossEntropy(), model, captions), model)


def test_the_kl_term_averages_to_the_exact_divergence_and_its_gradient(monkeypatch):
    start, model = (toy_model(seed, layers=1, sharpness=1) for seed in (1, 2))
    objective, total = WithKl(Scaled(OffPolicy(0.4), 0.0), 0.5, start, 3, samples=1), 0
    assert not list(objective.parameters())
    for probability, noise in zip(*routes(start, 3), strict=True):
        monkeypatch.setattr(sampling, "uniform_noise", lambda *_, noise=noise: noise[None])
        total = total + probability * loss(objective, model, ITEMS[:1])
    theirs, ours = (plain_log_probs(m, ITEMS[0], all_outputs(3)) for m in (start, model))
    exact = 0.5 * theirs.detach().exp() @ (theirs.detach() - ours)
    assert total.item() == pytest.approx(exact.item(), abs=1e-10)
    same_gradient(total, exact, model)


def test_the_held_out_rating_starts_at_the_mean_and_follows_the_taste():
    found = []
    for sign in (1, -1):
        model, item = toy_model(), rated(0, {"cat": 1, "cat cat": 1, "dog": 0, "dog dog": 0.4})
        score = HeldOutRating(model, [item])
        assert score() == pytest.approx(60)
        with torch.no_grad():
            model.output.bias[VOCABULARY.encode("cat")[0]] += 3 * sign
        found.append(score())
    assert found[1] < 45 < 75 < found[0]


def test_ridge_equals_the_textbook_solution_and_shrinks_a_useless_block(monkeypatch):
    random = np.random.default_rng(0)
    useful, noise = random.normal(3, 2, (200, 3)), random.normal(size=(200, 60))
    targets = useful @ [1, -2, 0.5] + 7 + random.normal(size=200)

    def fitted():
        parts = [ridge.Moments(), ridge.Moments()]
        for part, rows in zip([0, 0, 1], np.split(np.arange(200), [70, 150]), strict=True):
            parts[part].add(
                [torch.tensor(b[rows]) for b in (useful, noise)], torch.tensor(targets[rows])
            )
        return (part.numpy() for part in ridge.fit_ridge(*parts))

    weight, bias = fitted()
    np.testing.assert_allclose([*weight[:3], bias], [1, -2, 0.5, 7], atol=0.3)
    assert abs(weight[3:]).max() < 0.03

    monkeypatch.setattr(ridge, "PENALTIES", [10.0])
    penalties = np.repeat([10 * b.var(0).mean() for b in (useful, noise)], [3, 60])
    rows = np.block(
        [[useful, noise, np.ones((200, 1))], [np.diag(penalties**0.5), np.zeros((63, 1))]]
    )
    expected = np.linalg.lstsq(rows, np.pad(targets, (0, 63)))[0]
    np.testing.assert_allclose(np.append(*fitted()), expected, atol=1e-5)
