"""A user's objective, baseline, model and metric, through the trainer and the commands."""

import json
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import seqcritic
from common import TESTS
from resuming import go_on
from seqcritic import InputError
from seqcritic.runs.folder import RunFolder
from seqcritic.training.updater import Updater

PHOTOS = {"model.encoder": "built-in", "model.grid": 2, "precision": "fp32"}
SMALL = PHOTOS | {"model.width": 32, "model.layers": 1}
ALL_THREE = """
precision = "fp32"
model = { kind = "own_parts:GruCaptioner", encoder = "built-in", width = 32 }
[[stage]]
objective = "own_parts:Focal"
gamma = 0.5
epochs = 12
learning_rate = 0.02
validate_every = 99
[[stage]]
objective = "self-critical"
baseline = "own_parts:Quantile"
q = 0.25
max_steps = 4
checkpoint_every = 1
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.delitem(sys.modules, "own_parts", raising=False)
    shutil.copy(TESTS.parent / "examples/own_parts.py", tmp_path)


def weights(run, stage):
    return load_file(RunFolder(run).weights_file(stage))


def test_all_three_train_resume_evaluate_and_report(cli, shapes, monkeypatch):
    Path("r.toml").write_text(ALL_THREE)
    line = "train", shapes, "--recipe", "r.toml", "--out"
    assert cli(*line, "whole")[0] == 0
    losses = [r["loss"] for r in RunFolder("whole").log() if r["stage"] == "Focal"]
    assert losses[-1] < 0.6 * losses[0]

    def crashing(self, batch, progress, rate, update=Updater.__call__):
        if progress.seed[1:] == (1, 1, 2):
            raise ZeroDivisionError
        return update(self, batch, progress, rate)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Updater, "__call__", crashing)
        cli(*line, "resumed")
    assert "q was 0.25 and is now 0.5" in cli(*line, "resumed", "--set", "self-critical.q=0.5")[2]
    assert "resuming at step 2" in cli(*line, "resumed")[2]
    torch.testing.assert_close(*(weights(run, "self-critical") for run in ("whole", "resumed")))

    # Opening the run imports nothing, and says how to name the model.
    del sys.modules["own_parts"]
    assert "Focal" in seqcritic.report("whole").read_text("utf-8")
    assert "--model own_parts:GruCaptioner" in cli("evaluate", "whole")[2]
    further = "train", "--from", "whole", "--recipe", "mixer", "--set", "mixer.max_steps=1"
    assert "--set model.kind=own_parts:GruCaptioner" in cli(*further, "--out", "next")[2]
    assert "own_parts" not in sys.modules
    assert cli(*further, "--out", "next", "--set", "model.kind=own_parts:GruCaptioner")[0] == 0

    monkeypatch.setenv("SEQCRITIC_CACHE", "empty")
    shown = cli("evaluate", "whole", "--model", "own_parts:GruCaptioner", "--json")[1]
    stored = RunFolder("whole").results()["self-critical"]["splits"]["test"]["scores"]
    assert json.loads(shown)["scores"] == stored


def test_focal_loss_without_its_weights_is_cross_entropy(shapes):
    def trained(recipe, name, **keys):
        keys = {f"{name}.{key}": value for key, value in {"epochs": 2, **keys}.items()}
        seqcritic.train(shapes, name, recipe=recipe, overrides=SMALL | keys)
        return weights(name, name)

    focal = trained(import_module("own_parts").Focal, "Focal", gamma=0)
    torch.testing.assert_close(focal, trained("cross-entropy", "cross-entropy", label_smoothing=0))
    del sys.modules["own_parts"]
    assert seqcritic.evaluate("Focal").items == 12
    assert "own_parts" not in sys.modules


def test_classes_that_no_module_holds_work_from_python(run):
    class Plain(seqcritic.SelfCritical):
        def __init__(self, unused=1, **keywords):
            super().__init__(**keywords)

    class Mean(seqcritic.Baseline):
        def __init__(self, hidden_width, momentum=0.5):
            super().__init__()
            seen.append((hidden_width, momentum))

        def forward(self, rollout):
            rewards = rollout.rewards
            return seqcritic.Estimate((rewards.sum(1, keepdim=True) - rewards)[..., None] / 9)

    def log(name, **keys):
        keys = {f"self-critical.{key}": v for key, v in {"max_steps": 2, **keys}.items()}
        options = {"recipe": "self-critical", "reward": "bleu-2", "start_from": run}
        seqcritic.train(None, name, overrides=keys | {"precision": "fp32"}, **options)
        return [record["grad_norm"] for record in RunFolder(name).log()]

    seen, expected = [], log("built-in")
    assert log("objective", objective=Plain) == expected
    assert log("baseline", baseline=Mean, momentum=0.7) == pytest.approx(expected, rel=1e-3)
    assert seen == [(32, 0.7)]


def test_a_text_model_with_tied_weights_is_stored_and_grows(pairs):
    class Tied(seqcritic.PlainPolicy):
        def __init__(self, tokenizer, width):
            super().__init__(tokenizer, nn.Linear(width, len(tokenizer)))
            self.embed, self.gru = nn.Embedding(len(tokenizer), width), nn.GRU(width, width)
            self.output.weight = self.embed.weight

        def read(self, examples):
            ids = [torch.tensor(self.tokenizer.encode(example.source)) for example in examples]
            return torch.stack([self.embed(row).mean(0) for row in ids])

        def hidden(self, memory, fed):
            return self.gru(self.embed(fed.T) + memory)[0].transpose(0, 1)

    options = {"source": "de", "target": "en", "recipe": "cross-entropy"}
    with pytest.raises(InputError, match="needs a value for width"):
        seqcritic.train(pairs, "a", overrides={"model.kind": Tied}, **options)
    keys = {"model.kind": Tied, "cross-entropy.epochs": 2}
    seqcritic.train(pairs, "a", overrides=keys | {"model.width": 8}, **options)
    Path("more.tsv").write_text(
        "de\ten\n" + "".join(f"{'Hund ' * n}\tÿ\n" for n in range(5, 99)), "utf-8"
    )
    seqcritic.train("more.tsv", "b", start_from="a", overrides=keys, **options)
    assert seqcritic.load("b", model=Tied).policy.tokenizer.words[-1] == "ÿ"


@pytest.mark.parametrize(
    ("recipe", "keys", "message"),
    [
        ("own_parts:Focal", {"Focal.gama": 1}, "Did you mean 'gamma'"),
        ("own_parts:Focal", {"Focal.gamma": "high"}, "--set Focal.gamma: .*valid number"),
        ("own_parts:Focal", {"Focal.label_smoothing": 0.1}, "unknown key"),
        ("own_parts:Quantile", {}, "derives from Objective"),
        ("own_parts:Missing", {}, "Check the name"),
        ("demo", {"self-critical.q": 0.5}, "unknown key 'q'"),
        (
            "demo",
            {"self-critical.baseline": "own_parts:Quantile", "self-critical.momentum": 0.5},
            "momentum has no effect",
        ),
        ("captions", {"model.kind": "own_parts:GruCaptioner", "model.heads": 2}, "unknown key"),
        ("translation", {"model.kind": "own_parts:GruCaptioner"}, "unknown key 'dropout'"),
    ],
)
def test_a_key_that_the_class_would_not_read_is_refused(recipe, keys, message, shapes):
    with pytest.raises(InputError, match=message):
        seqcritic.train(shapes, "run", recipe=recipe, overrides=keys)


def test_a_users_metric_scores_and_compares_files(cli):
    Path("mine.py").write_text(
        "def kept(outputs, examples):\n"
        "    pairs = zip(outputs, examples)\n"
        "    return [len(o.text) / len(e.source) * int(e.columns['weight']) for o, e in pairs]\n"
    )
    Path("refs.csv").write_text("source,target,weight\naa bb cc d,x y,1\nab cd,z,2\n")
    Path("a.txt").write_text("x y z\nz\n")
    Path("b.txt").write_text("x\nz\n")
    line = "--refs", "refs.csv", "--metrics", "mine:kept,chrf", "--json"
    assert json.loads(cli("score", "a.txt", *line)[1])["scores"]["mine:kept"] == pytest.approx(45)
    found = json.loads(cli("compare", "a.txt", "b.txt", *line)[1])["scores"]["mine:kept"]
    assert found["difference"] == pytest.approx(-20)
    code, _, message = cli("score", "a.txt", "--refs", "b.txt", "--metrics", "mine:kept")
    assert (code, "the inputs are not known" in message) == (2, True)


def test_a_users_metric_scores_lists():
    def echoes(outputs, examples):
        return [o.text in (e.source, *e.references) for o, e in zip(outputs, examples, strict=True)]

    found = seqcritic.score(["a", "b", "c", "d"], ["a", "-", "-", "-"], echoes, sources=[*"-b--"])
    assert list(found.scores.values()) == [50]
    with pytest.raises(InputError, match="sources has no effect"):
        seqcritic.score(["a"], ["a"], "chrf", sources=["b"])


def test_an_annotation_may_name_what_only_a_type_checker_imports(run):
    Path("typed_parts.py").write_text(
        "from typing import TYPE_CHECKING\n"
        "from own_parts import Quantile\n"
        "if TYPE_CHECKING:\n"
        "    from numbers import Real\n"
        "class Typed(Quantile):\n"
        "    def __init__(self, q: Real = 0.5, spare: list[Real] | None = None):\n"
        "        super().__init__(q)\n"
    )
    go_on(run, "typed", baseline="typed_parts:Typed", q=0.25, max_steps=1)
    assert "q = 0.25" in RunFolder("typed").recipe_file.read_text()
