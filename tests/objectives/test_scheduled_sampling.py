import math

import pytest
import torch
from torch.nn import functional as F

from seqcritic.objectives.base import Progress
from seqcritic.objectives.cross_entropy import CrossEntropy
from seqcritic.objectives.schedule import Schedule, value_at
from seqcritic.objectives.scheduled_sampling import ScheduledSampling
from seqcritic.search import sampling
from toy import (
    EOS,
    KINDS,
    VOCABULARY,
    example,
    example_for,
    gradient,
    plain_logits,
    plain_steps,
    toy_model,
)

TEXTS = ["cat dog owl cat dog", "owl", "dog dog cat"]


def loss_and_fed(objective, model, items, seed=0):
    """The loss, and the tokens of the pass that it was computed on."""
    passes, force = [], model.teacher_force
    model.teacher_force = lambda encoded, rows: passes.append(rows.tolist()) or force(encoded, rows)
    torch.manual_seed(seed)
    (chunk,) = objective(model, model.collate(items), Progress(0, (seed,)))
    del model.teacher_force
    return chunk.loss / chunk.count, passes[-1]


@pytest.mark.parametrize("sequential", [False, True])
def test_always_feeding_gold_is_cross_entropy_with_the_same_dropout(sequential):
    model, items = toy_model(dropout=0.3), [example(0, references=TEXTS)]
    ours = loss_and_fed(ScheduledSampling(1.0, False, sequential, 0.1), model, items)[0]
    plain = loss_and_fed(CrossEntropy(0.1), model, items)[0]
    assert ours == plain
    assert torch.equal(gradient(ours, model), gradient(plain, model))


@pytest.mark.parametrize("kind", KINDS)
def test_never_feeding_gold_in_turn_is_greedy_decoding(kind):
    model = toy_model(3, kind=kind)
    with torch.no_grad():
        model.output.bias[EOS] -= 9
    items = [example_for(kind, i, TEXTS[: i + 1]) for i in range(3)]
    _, fed = loss_and_fed(ScheduledSampling(0.0, argmax=True, sequential=True), model, items)
    greedy = sampling.greedy(model, model.collate(items), 5).sequences.tolist()
    expected = [greedy[i][: len(text.split())] for i in range(3) for text in TEXTS[: i + 1]]
    assert [row[:-1] for row in fed] == expected


@pytest.mark.parametrize("sequential", [False, True])
def test_loss_and_gradient_equal_a_token_by_token_loop(sequential):
    model, items = toy_model(1), [example(i, references=TEXTS) for i in range(2)]
    loss, fed = loss_and_fed(ScheduledSampling(0.5, False, sequential), model, items, seed=4)
    noise = sampling.row_noise(model.collate(items), torch.tensor([0, 0, 0, 1, 1, 1]), 12, (4,))
    logits, targets = [], []
    for row, (item, text) in enumerate((item, text) for item in items for text in TEXTS):
        gold = VOCABULARY.encode(text)
        mixed = list(gold)
        for t in range(len(gold) - 1):
            if noise[row, 2 * t] >= 0.5:
                sums = (
                    plain_steps(model, item, [mixed if sequential else gold])[0, t].exp().cumsum(0)
                )
                mixed[t] = int((sums <= noise[row, 2 * t + 1]).sum())
        assert fed[row] == mixed
        logits.append(plain_logits(model, item, [mixed])[0])
        targets += gold
    assert fed != [VOCABULARY.encode(text) for text in TEXTS] * 2
    expected = F.cross_entropy(torch.cat(logits), torch.tensor(targets))
    torch.testing.assert_close(gradient(loss, model), gradient(expected, model), atol=1e-10, rtol=0)


def test_tokens_are_replaced_at_the_scheduled_rate():
    model = toy_model()
    items = [example(0, name, ["zebra " * 20]) for name in range(100)]  # Unknown: never guessed.
    _, fed = loss_and_fed(ScheduledSampling(Schedule(start=0.7, end=0.0)), model, items)
    kept = sum(row.count(VOCABULARY.unk) for row in fed)
    assert kept / 2000 == pytest.approx(0.7, abs=0.03)


def test_the_published_schedules():
    exponential = Schedule(start=1, end=0.99**100, shape="exponential")
    assert value_at(exponential, 0.37) == pytest.approx(0.99**37)
    k = math.exp(6)
    steps = 2 * k * math.log(k)

    def published(i):
        return k / (k + math.exp(i / k))

    sigmoid = Schedule(start=published(0), end=published(steps), shape="inverse-sigmoid")
    for fraction in (0, 0.2, 0.5, 0.9, 1):
        assert value_at(sigmoid, fraction) == pytest.approx(published(fraction * steps))
