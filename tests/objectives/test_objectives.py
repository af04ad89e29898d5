"""Gradients against exact enumeration. The real sampler is steered to each output in turn."""

import copy
import itertools

import pytest
import torch
from torch.nn import functional as F

from enumeration import ITEM, reward, rewards, routes, used
from seqcritic.models.hardware import Hardware, has_bf16
from seqcritic.objectives import baselines, losses
from seqcritic.objectives.base import Progress
from seqcritic.objectives.cross_entropy import CrossEntropy, WithCrossEntropy
from seqcritic.objectives.schedule import Schedule, value_at
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.search.beam import beam_search
from toy import (
    VOCABULARY,
    all_outputs,
    example,
    gradient,
    plain_log_probs,
    plain_logits,
    toy_model,
)


def exact_gradient(model, max_length, temperature=1.0, entropy_bonus=0.0, item=ITEM):
    every = all_outputs(max_length)
    log_probs = plain_log_probs(model, item, every, temperature)
    bonus = -entropy_bonus * log_probs / torch.tensor([len(output) for output in every])
    expected = gradient((log_probs.exp() * (rewards(every) + bonus)).sum(), model)
    assert expected.norm() > 0.01
    return expected


@pytest.mark.parametrize(("temperature", "bonus"), [(1.0, 0.0), (0.7, 0.3)])
@pytest.mark.parametrize(
    "baseline",
    [
        baselines.NoBaseline(),
        baselines.Greedy(),
        baselines.Beam(3),
        baselines.MovingAverage(),
        baselines.Critic(8),
    ],
    ids=lambda baseline: type(baseline).__name__,
)
def test_expected_gradient_is_exact(step, baseline, temperature, bonus):
    model, baseline = toy_model(1, layers=1, dropout=0.5, sharpness=1), used(baseline)
    total = 0
    for probability, noise in zip(*routes(model, 4, temperature), strict=True):
        objective = SelfCritical(reward, 4, copy.deepcopy(baseline), 1, temperature, bonus)
        total = total + probability * step(objective, model, [ITEM], noise[None])
    expected = exact_gradient(model, 4, temperature, bonus)
    torch.testing.assert_close(-gradient(total, model), expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("temperature", [1.0, 1.4])
def test_leave_one_out_is_exact_over_all_pairs(step, temperature):
    model = toy_model(1, layers=1, sharpness=1)
    probabilities, noise = routes(model, 4, temperature)
    pairs = torch.cartesian_prod(*[torch.arange(len(noise))] * 2)
    weights = probabilities[pairs].prod(1).tolist()

    # One input for each pair. Scaling its rewards by the pair's probability scales its gradient.
    def weighted(outputs, examples):
        return [r * weights[e.id] for r, e in zip(reward(outputs, None), examples, strict=True)]

    objective = SelfCritical(weighted, 4, baselines.LeaveOneOut(), 2, temperature)
    examples = [example(0, name) for name in range(len(pairs))]
    total = step(objective, model, examples, noise[pairs.flatten()]) * len(pairs)
    expected = exact_gradient(model, 4, temperature)
    torch.testing.assert_close(-gradient(total, model), expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("temperature", [1.0, 1.4])
def test_batch_mean_is_exact_over_all_pairs(step, temperature):
    model, items = toy_model(1, layers=1, sharpness=1), [example(0), example(1)]
    objective = SelfCritical(reward, 2, baselines.BatchMean(), 1, temperature)
    each = [list(zip(*routes(model, 2, temperature, item), strict=True)) for item in items]
    total = sum(
        p * q * step(objective, model, items, torch.stack([first, second]))
        for (p, first), (q, second) in itertools.product(*each)
    )
    expected = sum(exact_gradient(model, 2, temperature, item=item) for item in items) / 2
    torch.testing.assert_close(-gradient(total, model), expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize(("fraction", "size"), [(0.0, 1), (1.0, 9)])
def test_a_sample_equal_to_the_growing_beams_output_has_no_gradient(step, fraction, size):
    model = toy_model(1, sharpness=1)
    found = {
        k: tuple(beam_search(model, model.collate([ITEM]), 4, beam_size=k).sequences.tolist()[0])
        for k in (1, 9)
    }
    assert found[1] != found[9]
    kinds = [baselines.Beam(Schedule(start=1, end=9))] + [baselines.Greedy()] * (size == 1)
    for baseline, (k, output) in itertools.product(kinds, found.items()):
        noise = routes(model, 4)[1][all_outputs(4).index(output), None]
        loss = step(SelfCritical(reward, 4, baseline, 1), model, [ITEM], noise, fraction)
        assert gradient(loss, model).any() == (k != size)


def test_baselines_that_average_other_samples_give_the_right_values(step):
    model, drawn = toy_model(), [3, 7, 20, 50]
    outputs = [all_outputs(4)[i] for i in drawn]
    a, b, c, d = r = rewards(outputs)
    moving = baselines.MovingAverage(0.75).double()
    for baseline, values in [
        (baselines.LeaveOneOut(), torch.stack([b, a, d, c])),
        (baselines.BatchMean(), torch.stack([b + c + d, a + c + d, a + b + d, a + b + c]) / 3),
        (moving, 0),
        (moving, 0.25 * r.mean()),
        (moving, (0.75 * 0.25 + 0.25) * r.mean()),
    ]:
        objective = SelfCritical(reward, 4, baseline, 2)
        loss = step(objective, model, [ITEM, example(0, "twin")], routes(model, 4)[1][drawn])
        expected = -((r - values) * plain_log_probs(model, ITEM, outputs)).mean()
        assert loss.item() == pytest.approx(expected.item(), abs=1e-10)


def test_the_critic_learns_the_reward():
    model, critic = toy_model(), baselines.Critic(8).double()
    objective = SelfCritical(lambda outputs, _: [0.8] * len(outputs), 4, critic)
    optimizer = torch.optim.Adam(critic.parameters(), 0.03)
    for _ in range(120):
        (chunk,) = objective(model, model.collate([ITEM]), Progress())
        optimizer.zero_grad()
        chunk.loss.backward()
        optimizer.step()
    total, count = chunk.statistics["baseline_loss"]
    assert total / count < 0.01 * 0.8**2


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropy_equals_pytorchs(step, monkeypatch, smoothing):
    monkeypatch.setattr(losses, "CPU_BLOCK", 21)  # Three prefixes a block.
    texts = ["A cat.", "cat dog owl", "cat dog", "cat dog"]
    model, item = toy_model(), example(0, references=texts)
    rows = [VOCABULARY.encode(text) for text in texts]
    logits = torch.cat([plain_logits(model, item, [row])[0] for row in rows])
    targets = torch.tensor(list(itertools.chain(*rows)))
    expected = F.cross_entropy(logits, targets, label_smoothing=smoothing)
    loss = step(CrossEntropy(smoothing), model, [item], None)
    assert loss.item() == pytest.approx(expected.item(), abs=1e-10)
    torch.testing.assert_close(gradient(loss, model), gradient(expected, model), atol=1e-10, rtol=0)


def test_mixed_in_cross_entropy_adds_its_weight_for_each_input(step):
    model = toy_model()
    items = [example(0, references=["cat", "dog owl"]), example(1, references=["owl"])]
    plain, noise = SelfCritical(reward, 4, samples=2), torch.rand(4, 4)
    mixed = step(WithCrossEntropy(plain, 0.5), model, items, noise)
    surprises = []
    for item in items:
        rows = [VOCABULARY.encode(text) for text in item.references]
        steps = plain_logits(model, item, rows).log_softmax(2)
        surprises.append(
            -sum(steps[i, range(len(y)), y].sum() for i, y in enumerate(rows)) / len(rows)
        )
    expected = step(plain, model, items, noise) + 0.5 * sum(surprises) / 2
    assert mixed.item() == pytest.approx(expected.item(), abs=1e-10)


@pytest.mark.skipif(not has_bf16(torch.device("cpu")), reason="this CPU has no bf16")
def test_bf16_gives_every_weight_nearly_its_fp32_gradient(step):
    model = toy_model(1, sharpness=1)
    noise = routes(model, 4)[1][[3, 7, 20, 50]].float()
    objective, found = SelfCritical(reward, 4, baselines.Greedy(), 4), []
    for precision in ("fp32", "bf16"):
        with Hardware.choose("cpu", precision).autocast():
            loss = step(objective, model.float(), [ITEM], noise)
        found.append(torch.autograd.grad(loss, list(model.parameters())))
    for exact, rounded in zip(*found, strict=True):
        assert 0 < (exact - rounded).norm() < 0.2 * exact.norm()


def test_schedules():
    assert value_at(Schedule(start=1, end=5, over=0.5), 0.25) == 3
    assert value_at(Schedule(start=1, end=5, over=0.5), 0.9) == 5
    assert value_at(Schedule(start=2, end=0, shape="cosine"), 1 / 3) == pytest.approx(1.5)
