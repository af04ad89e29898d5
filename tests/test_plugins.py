"""Users' own rewards and models, and data with no references."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import seqcritic
from common import TESTS
from enumeration import reward, rewards, routes
from seqcritic.data.shapes import write_shapes
from seqcritic.errors import InputError
from seqcritic.objectives.baselines import Greedy
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.runs.folder import RunFolder
from toy import KINDS, all_outputs, example, example_for, gradient, plain_log_probs, toy_model

EXAMPLES = TESTS.parent / "examples"
SHORT = ["self-critical.max_steps=6", "self-critical.checkpoint_every=2", "decoding.max_length=12"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with the example rewards in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "rewards", raising=False)
    shutil.copy(EXAMPLES / "rewards.py", tmp_path)
    return tmp_path


def test_a_reward_that_reads_a_column_rises_on_prompts_alone(cli, here, pretrained):
    rows = "".join(f"Hund {n};dog\n" for n in range(40))
    Path("prompts.csv").write_text("Prompt;keywords\n" + rows)
    line = ["prompts.csv", "--from", pretrained("gpt2"), "--reward", "rewards:keywords"]
    code, _, message = cli("train", *line, "--out", "refused")
    assert (code, "expected the columns source and target" in message) == (2, True)
    sets = ["learning_rate=0.02", "epochs=6", "samples=32"]
    sets = [part for text in sets for part in ("--set", f"self-critical.{text}")]
    code, shown, _ = cli("train", *line, "--recipe", "self-critical", *sets, "--out", "run")
    (result,) = RunFolder("run").results().values()
    assert (code, result["start"]["scores"]) == (0, {"rewards:keywords": 0})
    assert result["splits"]["test"]["scores"]["rewards:keywords"] >= 50
    assert "rewards:keywords" in shown
    assert "rewards:keywords" in Path("run/report.html").read_text("utf-8")

    # The run names the reward, and only the user's own line may import it.
    del sys.modules["rewards"]
    assert "dog" in " ".join(seqcritic.generate("run", [f"Hund {n}" for n in range(9)]))
    seqcritic.export("run", "exported")
    assert "Name a reward" in cli("evaluate", "run")[2]
    recipe = Path("run/recipe.toml").read_text()
    Path("run/recipe.toml").write_text(
        recipe.replace("beam_size = 1", 'mbr = "rewards:brevity"').replace("sample = false", "")
    )
    with pytest.raises(InputError, match="never imported"):
        seqcritic.generate("run", ["Hund 3"])
    with pytest.raises(InputError, match="never imported"):
        seqcritic.train(None, "next", start_from="run")
    assert "rewards" not in sys.modules
    Path("run/recipe.toml").write_text(recipe)
    found = json.loads(cli("evaluate", "run", "--metrics", "rewards:keywords", "--json")[1])
    assert found["scores"] == result["splits"]["test"]["scores"]


def test_a_folder_of_photos_or_a_file_of_lines_is_enough(here, run, pretrained):
    Path("lines.txt").write_text("".join(f"Hund, {n}\n" for n in range(30)))
    options = {"recipe": "self-critical", "reward": "rewards:brevity", "overrides": SHORT}
    photos = write_shapes(here / "new", 30, seed=1).parent / "images"
    for data, start in [(photos, run), ("lines.txt", pretrained("t5"))]:
        (result,) = seqcritic.train(data, Path(data).stem, start_from=start, **options).values()
        assert list(result["splits"]["test"]["scores"]) == ["rewards:brevity"]
    assert seqcritic.load("lines").dataset().splits["train"][0].source.startswith("Hund, ")


def test_a_function_mixes_with_a_metric_and_sees_references(run, tmp_path):
    def agreement(outputs, examples):
        assert all(len(example.references) == 5 for example in examples)
        return torch.tensor([float(output.ended) for output in outputs])

    options = {"recipe": "self-critical", "start_from": run, "overrides": SHORT}
    (result,) = seqcritic.train(
        None, tmp_path, reward={agreement: 2.0, "cider-d": 1.0}, **options
    ).values()
    assert result["chosen_by"] == {"test_plugins:agreement": 2.0, "cider-d": 1.0}
    cut = seqcritic.evaluate(tmp_path, metrics=[agreement], max_length=2, min_length=2)
    assert cut.scores == {"test_plugins:agreement": 0}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda scores, bad: [s / (not b) for s, b in zip(scores, bad, strict=True)], "ZeroDiv"),
        (lambda scores, bad: np.where(bad, np.nan, scores), "returned nan"),
        (lambda scores, bad: [None if b else 1 for b in bad], "returned nan"),
        (lambda scores, bad: scores[1:], r"returned \d+ number\(s\) for \d+ output"),
        (lambda scores, bad: 0.5, r"returned shape \(\)"),
        (lambda scores, bad: "good", "not numbers"),
    ],
)
def test_a_faulty_reward_stops_the_run_and_loses_nothing(fault, message, run, tmp_path):
    calls, culprits = [], []

    def length(outputs, examples):
        calls.append(len(outputs))
        scores = [len(output.text) / 50 for output in outputs]
        if broken and len(calls) > 4:  # The start's validation, then three steps.
            culprits.append(culprits[0] if culprits else outputs[5].text)
            return fault(scores, [output.text == culprits[0] for output in outputs])
        return scores

    options = {"recipe": "self-critical", "start_from": run, "overrides": SHORT, "reward": length}
    broken = True
    with pytest.raises(InputError, match=message) as raised:
        seqcritic.train(None, tmp_path / "a", **options)
    if message in ("ZeroDiv", "returned nan"):
        assert f"for the output {culprits[0]!r}" in str(raised.value)
    broken, weights = False, []
    for out in (tmp_path / "a", tmp_path / "b"):
        seqcritic.train(None, out, **options)
        weights.append(load_file(out / "stages/self-critical/weights.safetensors"))
    assert [r["resumed_at_step"] for r in RunFolder(tmp_path / "a").log() if "loss" not in r] == [2]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_the_kl_penalty_has_the_exact_gradient(step):
    model, start, item = toy_model(1, layers=1, sharpness=1), toy_model(2, layers=1), example(0)
    total, every = 0, all_outputs(3)
    for probability, noise in zip(*routes(model, 3), strict=True):
        objective = SelfCritical(reward, 3, Greedy(), 1, kl=0.4, reference_policy=start)
        total = total + probability * step(objective, model, [item], noise[None])
    ours, theirs = (plain_log_probs(own, item, every) for own in (model, start))
    goal = (ours.exp() * (rewards(every) - 0.4 * (ours - theirs.detach()))).sum()
    torch.testing.assert_close(-gradient(total, model), gradient(goal, model), atol=1e-8, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_our_own_models_conform(kind):
    seqcritic.check_policy(
        toy_model(kind=kind, dropout=0.3), [example_for(kind, n) for n in range(4)]
    )


def test_the_example_model_learns_and_its_mistakes_would_be_named():
    names = runpy.run_path(str(EXAMPLES / "own_model.py"))
    assert names["total"] / names["count"] > 90
    good, examples = names["Gru"], names["examples"]

    class Peeking(good):
        def hidden(self, memory, fed):
            return super().hidden(memory, fed) + self.embed(fed).mean(1, keepdim=True)

    class Unselected(good):
        def select(self, state, rows):
            return super().select(state, rows.sort().values)

    class Mixing(good):
        def read(self, examples):
            return super().read(examples) - super().read(examples).mean(0)

    class Noisy(good):
        def hidden(self, memory, fed):
            return torch.nn.functional.dropout(super().hidden(memory, fed))

    class Detached(good):
        def hidden(self, memory, fed):
            return super().hidden(memory, fed).detach()

    faults = {Peeking: "other logits", Unselected: "other logits", Mixing: "rest of its batch"}
    for kind, message in (faults | {Noisy: "dropout", Detached: "without a gradient"}).items():
        with pytest.raises(InputError, match=message):
            seqcritic.check_policy(kind(names["policy"].tokenizer), examples)
