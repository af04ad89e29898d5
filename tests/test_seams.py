"""A new metric, objective or task is one file and its registration; and the public names."""

import inspect
import subprocess
import sys
from dataclasses import FrozenInstanceError
from itertools import product
from pkgutil import resolve_name

import pytest
from pydantic import ValidationError

import seqcritic
from common import TESTS
from new_kinds import Capitals, ScaledStage
from seqcritic.config.draft import load_recipe
from seqcritic.metrics.registry import METRICS
from seqcritic.metrics.spec import MetricSpec
from seqcritic.objectives.registry import OBJECTIVES
from seqcritic.rewards.base import Output
from seqcritic.runs.folder import RunFolder
from seqcritic.search.decoding import Decoding
from seqcritic.sources.pretrained import Pretrained
from seqcritic.tasks.registry import TASKS

SMALL = {"model.width": 32, "model.layers": 1}


def test_a_new_metric_scores_rewards_selects_and_reranks(pairs, run, tmp_path, monkeypatch):
    spec = MetricSpec(
        "new_kinds:LengthGap", needs_references=False, needs_input="text", higher_is_better=False
    )
    monkeypatch.setitem(METRICS, "gap", spec)
    scores = seqcritic.score(["abc", "a"], metrics="gap", sources=["abcde", "abcde"]).scores
    assert scores == {"gap": pytest.approx(3)}
    with pytest.raises(seqcritic.InputError, match="gap needs text, and the inputs are not known"):
        seqcritic.score(["abc"], ["abc"], "gap")
    with pytest.raises(seqcritic.InputError, match="gap needs text, and this model reads photos"):
        seqcritic.evaluate(run, metrics="gap")

    example = seqcritic.Example(1, "abcde")
    outputs = [Output("abcd", True), Output("a", True)]
    rewards = seqcritic.MetricReward([example], {"gap": 1.0})(outputs, [example] * 2)
    assert rewards == pytest.approx([-0.01, -0.04])

    keys = {"epochs": 10, "learning_rate": 0.01, "select_by": "gap"}
    keys = SMALL | {f"cross-entropy.{key}": value for key, value in keys.items()}
    options = {"source": "de", "target": "en", "recipe": "cross-entropy", "overrides": keys}
    (result,) = seqcritic.train(pairs, tmp_path / "run", **options).values()
    seen = [r["validation"]["gap"] for r in RunFolder(tmp_path / "run").log() if "validation" in r]
    assert result["splits"]["validation"]["scores"]["gap"] == min(seen) < max(seen)

    model, source = seqcritic.load(tmp_path / "run"), "Bär Eule Fuchs Hund"
    gaps = [abs(len(text) - len(source)) for text in model.generate([source], beam=8, n_best=8)]
    (chosen,) = model.generate([source], beam=8, mbr="gap")
    assert abs(len(chosen) - len(source)) == min(gaps) < max(gaps)


def test_a_new_objective_trains_a_new_task(tmp_path, monkeypatch):
    monkeypatch.setitem(OBJECTIVES, "scaled", ScaledStage)
    monkeypatch.setitem(TASKS, "capitals", Capitals())
    (data := tmp_path / "lines").write_text("\n".join(map(" ".join, product("abcde", repeat=3))))
    keys = {
        "task": "capitals",
        "scaled.epochs": 40,
        "scaled.learning_rate": 0.01,
        "scaled.scale": 3,
    }
    seqcritic.train(data, tmp_path / "run", recipe="scaled", overrides=SMALL | keys)
    assert seqcritic.evaluate(tmp_path / "run").scores["chrf"] > 80
    assert seqcritic.generate(tmp_path / "run", ["a b c"]) == ["A B C"]


def test_a_recipe_cannot_be_changed():
    recipe = load_recipe("captions")
    with pytest.raises(FrozenInstanceError):
        recipe.decoding = Decoding()
    with pytest.raises(ValidationError, match="frozen"):
        recipe.stages[0].epochs = 1


@pytest.mark.parametrize("name", sorted(set(dir(seqcritic)) - {"__version__"}))
def test_a_public_name_has_a_docstring_a_signature_and_a_place_in_the_manual(name):
    found = getattr(seqcritic, name)
    assert found.__doc__ and not found.__doc__.startswith(f"{name}(")
    assert f"`{name}`" in (TESTS.parent / "docs/python.md").read_text("utf-8")
    assert f"import {name}" in inspect.getsource(seqcritic)  # For editors.
    if inspect.isfunction(found):
        assert all(p.kind != p.VAR_KEYWORD for p in inspect.signature(found).parameters.values())


def test_every_setting_is_a_keyword():
    model = seqcritic.TrainedModel
    verbs = seqcritic.generate, seqcritic.evaluate, seqcritic.export
    for verb in (*verbs, model.stream, model.generate, model.outputs, model.evaluate):
        assert Decoding.model_fields.keys() <= inspect.signature(verb).parameters.keys()
    assert (
        Pretrained.model_fields.keys() <= inspect.signature(seqcritic.pretrained).parameters.keys()
    )


def test_scoring_and_reporting_do_without_torch(run, tmp_path):
    program = (
        "import sys, seqcritic; seqcritic.score(['a'], ['a'], ['bleu', lambda o, e: [1]]);"
        "seqcritic.report(sys.argv[1], out=sys.argv[2]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, run, tmp_path / "r.html"], check=True)


@pytest.mark.parametrize(
    "place",
    [
        "data.vocabulary:Vocabulary",
        "formats.example:Example",
        "metrics.tokenizer:tokenize",
        "metrics.tokenizer:detokenize",
        "models.plain:PlainPolicy",
        "models.policy:Policy",
        "objectives.base:Progress",
        "objectives.self_critical:SelfCritical",
        "rewards.metric:MetricReward",
        "search.constraints:Stateless",
    ],
)
def test_a_name_is_where_the_released_manual_has_it(place):
    assert resolve_name(f"seqcritic.{place}") is getattr(seqcritic, place.partition(":")[2])
