from collections import Counter

import pytest
import torch

from brute_force import EXAMPLES, outputs
from seqcritic.errors import InputError
from seqcritic.search.beam import beam_search
from seqcritic.search.constraints import MinLength
from seqcritic.search.decoding import Decoding
from seqcritic.search.sampling import greedy, sample, truncate
from toy import EOS, WORDS, all_outputs, plain_log_probs, plain_steps, toy_model


def slow_beam(model, item, size, penalty, max_length):
    """One input, no cache, and no early stop."""
    live, finished = [((), 0.0)], []
    for _ in range(max_length):
        steps = plain_steps(model, item, [(*prefix, EOS) for prefix, _ in live])[:, -1]
        ranked = [
            ((*prefix, token), score + step[token].item())
            for (prefix, score), step in zip(live, steps, strict=True)
            for token in (EOS, *WORDS)
        ]
        ranked.sort(key=lambda pair: -pair[1])
        finished += [pair for pair in ranked[:size] if pair[0][-1] == EOS]
        live = [pair for pair in ranked if pair[0][-1] != EOS][:size]
    return max(finished + live, key=lambda pair: pair[1] / len(pair[0]) ** penalty)[0]


@pytest.mark.parametrize("penalty", [0.0, 0.5, 1.0, 2.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_equals_brute_force(seed, penalty):
    model, every = toy_model(seed), all_outputs(4)
    found = beam_search(model, model.collate(EXAMPLES), 4, beam_size=108, length_penalty=penalty)
    lengths = torch.tensor([len(output) for output in every], dtype=torch.float64)
    for i, item in enumerate(EXAMPLES):
        log_probs = plain_log_probs(model, item, every)
        best = (log_probs / lengths**penalty).argmax()
        assert outputs(found)[i] == every[best]
        assert found.log_probs[i].item() == pytest.approx(log_probs[best].item(), abs=1e-9)


@pytest.mark.parametrize("penalty", [0.0, 0.7, 1.5])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_narrow_beam_equals_a_slow_one_that_never_stops_early(size, penalty):
    for seed in range(3):
        model = toy_model(seed, sharpness=2)
        batch = model.collate(EXAMPLES)
        found = beam_search(model, batch, 7, beam_size=size, length_penalty=penalty)
        assert outputs(found) == [slow_beam(model, item, size, penalty, 7) for item in EXAMPLES]


@pytest.mark.parametrize("seed", range(5))
def test_a_beam_of_one_and_top_k_of_one_are_greedy(seed):
    model = toy_model(seed)
    batch = model.collate(EXAMPLES)
    expected = outputs(greedy(model, batch, 6))
    assert outputs(beam_search(model, batch, 6, beam_size=1)) == expected
    assert outputs(sample(model, batch, 6, top_k=1)) == expected


@pytest.mark.parametrize("options", [{}, {"temperature": 1.7}, {"top_k": 2}, {"top_p": 0.8}])
def test_samples_come_as_often_as_their_probabilities_say(options):
    model, draws = toy_model(1, sharpness=1.5), 20_000
    found = sample(model, model.collate(EXAMPLES[:1]), 3, samples=draws, seed=[0], **options)
    claimed = dict(zip(outputs(found), found.log_probs.exp().tolist(), strict=True))
    assert sum(claimed.values()) == pytest.approx(1, abs=0.002)
    for output, count in Counter(outputs(found)).items():
        assert abs(count - draws * claimed[output]) < 4 * (draws * claimed[output]) ** 0.5 + 2
    if not options.keys() & {"top_k", "top_p"}:
        exact = plain_log_probs(model, EXAMPLES[0], list(claimed), **options).exp()
        assert list(claimed.values()) == pytest.approx(exact.tolist(), abs=1e-10)


def test_top_p_applies_to_what_top_k_left():
    probabilities = torch.tensor([[0.1, 0.4, 0.2, 0.3]])
    assert truncate(probabilities, None, 0.75)[0].tolist() == pytest.approx(
        [0, 4 / 9, 2 / 9, 3 / 9]
    )
    assert truncate(probabilities, 3, 0.75)[0].tolist() == pytest.approx([0, 4 / 7, 0, 3 / 7])
    assert truncate(probabilities, 99, 0.01)[0].tolist() == [0, 1, 0, 0]


def test_seeded_samples_do_not_depend_on_the_batch():
    model = toy_model(1, sharpness=1)
    together = outputs(sample(model, model.collate(EXAMPLES), 5, samples=3, seed=[7]))
    alone = [sample(model, model.collate([item]), 5, samples=3, seed=[7]) for item in EXAMPLES]
    assert together == [output for found in alone for output in outputs(found)]
    assert together != outputs(sample(model, model.collate(EXAMPLES), 5, samples=3, seed=[8]))


@pytest.mark.parametrize("settings", [{"beam_size": 1}, {"beam_size": 3}, {"sample": True}])
def test_no_search_gives_unk_padding_or_nothing_however_likely(settings):
    model = toy_model(dropout=0.5)
    with torch.no_grad():
        model.output.bias[:4] += 50
    found = Decoding(max_length=5, **settings).search(model, model.collate(EXAMPLES), seed=[0])
    assert all(output[0] in WORDS and output[1:] == (EOS,) for output in outputs(found))
    assert model.training


def test_a_constrained_wide_beam_equals_brute_force_over_what_is_allowed():
    model = toy_model(2)
    allowed = [output for output in all_outputs(4) if len(output) > 2]
    batch = model.collate(EXAMPLES)
    found = beam_search(model, batch, 4, beam_size=108, constraints=[MinLength(2, [EOS])])
    assert outputs(found) == [
        allowed[plain_log_probs(model, e, allowed).argmax()] for e in EXAMPLES
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"temperature": 0.5},
        {"sample": True, "beam_size": 2},
        {"beam_size": 1, "length_penalty": 1.0},
    ],
)
def test_a_setting_that_the_search_would_not_read_is_refused(changes):
    with pytest.raises(InputError, match="has no effect"):
        Decoding(max_length=5).changed(**changes)
