"""MIXER and constrained sampling against exact enumeration."""

import pytest
import torch

from enumeration import reward, rewards, used
from seqcritic.objectives import baselines
from seqcritic.objectives.base import Progress
from seqcritic.objectives.cross_entropy import CrossEntropy
from seqcritic.objectives.mixer import Mixer
from seqcritic.objectives.schedule import Schedule
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.search import sampling
from seqcritic.search.constraints import NoRepeat
from toy import (
    VOCABULARY,
    all_outputs,
    example,
    gradient,
    plain_logits,
    plain_steps,
    toy_model,
)

GOLD = VOCABULARY.encode("dog cat owl")
ITEM = example(0, references=["dog cat owl"])


def completions(model, split, no_repeat):
    """Each output after the forced part, its log-probability, and the noise that draws it."""
    every = [y for y in all_outputs(4) if list(y[:split]) == GOLD[:split]]
    every = [y for y in every if not no_repeat or len(set(y)) == len(y)]
    steps, banned = plain_steps(model, ITEM, every), torch.zeros(len(every), 4, 7, dtype=bool)
    for i, y in enumerate(every):
        for t in range(len(y) * no_repeat):
            banned[i, t, list(y[:t])] = True
    steps = steps.masked_fill(banned, -torch.inf).log_softmax(2)
    middles = (steps.exp().cumsum(2) - steps.exp() / 2).detach()
    noise, log_probs = torch.zeros(len(every), 4, dtype=torch.float64), []
    for i, y in enumerate(every):
        noise[i, : len(y)] = middles[i, range(len(y)), list(y)]
        log_probs.append(steps[i, range(len(y)), list(y)][split:].sum())
    log_probs = torch.stack(log_probs)
    assert log_probs.exp().sum().item() == pytest.approx(1)
    return every, log_probs, noise


def expected_loss(objective, model, log_probs, noise, monkeypatch):
    total = 0
    for log_prob, row in zip(log_probs.detach(), noise, strict=True):
        for name in ("row_noise", "uniform_noise"):
            monkeypatch.setattr(sampling, name, lambda *_, row=row: row[None])
        (chunk,) = objective(model, model.collate([ITEM]), Progress())
        total = total + log_prob.exp() * chunk.loss / chunk.count
    return total


@pytest.mark.parametrize("no_repeat", [False, True])
@pytest.mark.parametrize("split", [0, 1, 2, 3])
def test_expected_gradient_is_cross_entropy_then_exact_reinforce(monkeypatch, split, no_repeat):
    model = toy_model(1, layers=1, dropout=0.5, sharpness=1)
    every, log_probs, noise = completions(model, split, no_repeat)
    critic = used(baselines.Critic(8))
    mixer = Mixer(reward, 4, critic, split, 1, 0.3, [NoRepeat(1)] * no_repeat)
    found = expected_loss(mixer, model, log_probs, noise, monkeypatch)
    given = plain_logits(model, ITEM, [GOLD])[0].log_softmax(1)[range(4), GOLD][:split].sum()
    exact = -0.3 * given - (log_probs.exp() * rewards(every)).sum()
    torch.testing.assert_close(gradient(found, model), gradient(exact, model), atol=1e-8, rtol=0)


@pytest.mark.parametrize("baseline", [baselines.NoBaseline(), baselines.Greedy()])
def test_self_critical_differentiates_the_constrained_distribution(monkeypatch, baseline):
    model = toy_model(1, layers=1, sharpness=1)
    every, log_probs, noise = completions(model, 0, True)
    objective = SelfCritical(reward, 4, baseline, 1, constraints=[NoRepeat(1)])
    found = expected_loss(objective, model, log_probs, noise, monkeypatch)
    exact = -(log_probs.exp() * rewards(every)).sum()
    torch.testing.assert_close(gradient(found, model), gradient(exact, model), atol=1e-8, rtol=0)


def test_forcing_everything_is_cross_entropy():
    model, batch = toy_model(), toy_model().collate([ITEM, example(1, references=["owl zebra"])])
    (ours,) = Mixer(reward, 9, baselines.Critic(8).double(), 6, 1, 1.0)(model, batch, Progress())
    (plain,) = CrossEntropy()(model, batch, Progress())
    torch.testing.assert_close(gradient(ours.loss, model), gradient(plain.loss, model))


def test_a_batch_is_the_sum_of_its_inputs_and_short_references_are_not_sampled():
    model, seen = toy_model(), []
    items = [example(0, references=["cat", "dog owl owl cat"]), example(1, references=["owl " * 3])]

    def watched(outputs, examples):
        seen.extend(output.text.split()[:2] for output in outputs)
        return reward(outputs, examples)

    mixer = Mixer(watched, 6, used(baselines.Critic(8)), 2, 1)
    whole, *parts = (
        next(mixer(model, model.collate(some), Progress(0, (5,)))).loss
        for some in (items, items[:1], items[1:])
    )
    assert seen == [["dog", "owl"], ["owl", "owl"]] * 2
    torch.testing.assert_close(gradient(whole, model), gradient(sum(parts), model))


def test_the_hand_over_moves_from_the_end_in_steps_of_delta():
    model = toy_model()
    mixer = Mixer(reward, 12, baselines.Critic(8).double(), Schedule(start=11, end=0), delta=3)
    chunks = [next(mixer(model, model.collate([ITEM]), Progress(n / 4))) for n in range(5)]
    assert [chunk.statistics["forced"][0] for chunk in chunks] == [9, 6, 3, 0, 0]
