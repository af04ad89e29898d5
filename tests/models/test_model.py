import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from seqcritic.data.batches import Sequences
from seqcritic.models.layers import dropout
from toy import (
    KINDS,
    WORDS,
    all_outputs,
    example,
    example_for,
    gradient,
    plain_log_probs,
    plain_logits,
    toy_model,
)

CPU = torch.device("cpu")
groups = st.lists(
    st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6), max_size=6),
    min_size=1,
    max_size=4,
).filter(any)


def test_the_toy_outputs_have_all_the_probability():
    log_probs = plain_log_probs(toy_model(), example(0), all_outputs(4))
    assert log_probs.exp().sum().item() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=20)
@given(groups)
def test_packed_pass_equals_pytorchs_layers_in_value_and_gradient(kind, groups):
    model, examples = toy_model(kind=kind), [example_for(kind, i) for i in range(len(groups))]
    sequences = Sequences.of(groups, CPU)
    forced = model.teacher_force(model.encode(model.collate(examples)), sequences)
    ours = forced.logits()[forced.at[sequences.mask]]
    theirs = torch.cat(
        [
            plain_logits(model, item, [row])[0]
            for item, rows in zip(examples, groups, strict=True)
            for row in rows
        ]
    )
    torch.testing.assert_close(ours, theirs, atol=1e-10, rtol=0)
    found, expected = (gradient(logits.sin().sum(), model) for logits in (ours, theirs))
    torch.testing.assert_close(found, expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_cached_steps_equal_the_full_pass_whatever_rows_are_selected(seed, kind):
    model, examples = toy_model(seed, kind=kind), [example_for(kind, i) for i in range(6)]
    state = model.start(model.encode(model.collate(examples)), width=8, max_length=6)
    rows = [(item, ()) for item in examples]
    tokens = torch.full((6,), model.tokenizer.bos)
    for count in (8, 8, 5, 3, 2, 1):
        logits, state = model.step(state, tokens)
        expected = [plain_logits(model, item, [(*prefix, 0)])[0, -1] for item, prefix in rows]
        torch.testing.assert_close(logits, torch.stack(expected), atol=1e-10, rtol=0)
        kept = sorted(torch.randint(len(rows), (count,)).tolist(), key=lambda r: rows[r][0].id)
        tokens = torch.randint(4, 7, (count,))
        rows = [(rows[r][0], (*rows[r][1], t)) for r, t in zip(kept, tokens.tolist(), strict=True)]
        state = model.select(state, torch.tensor(kept))


def test_dropout_drops_at_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(401, 499), 0.3)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.3, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)
