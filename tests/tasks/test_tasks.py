"""Whole runs: every objective on every model and task."""

import json
import shutil
import sys
from collections import Counter

import pytest
import torch

import seqcritic
from reading import STAGES
from seqcritic.errors import InputError
from seqcritic.formats.conllu import read_conllu, tree_of
from seqcritic.inference.checkpoint import Checkpoint
from seqcritic.io.text import TextFile
from seqcritic.runs.folder import RunFolder
from seqcritic.training.updater import Updater
from task_data import recipe, write_task
from trees import is_tree

RULES = """
from seqcritic.search.constraints import Stateless

class NoDogs(Stateless):
    def __init__(self, tokenizer):
        self.token = tokenizer.encode("dog")[0]

    def restrict(self, state, prefixes, scores):
        scores[:, self.token] = -float("inf")
"""


@pytest.fixture(scope="module")
def trained(shapes, tmp_path_factory):
    """Runs of all the objectives in turn, by task and kind of model."""
    runs = {}

    def get(task, kind="transformer"):
        if (task, kind) not in runs:
            data, folder = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("run")
            data, options = (shapes, {}) if task == "captions" else (data, write_task(task, data))
            file = recipe(folder, kind, STAGES, photos=task == "captions")
            seqcritic.train(data, folder / "run", recipe=file, **options)
            runs[task, kind] = RunFolder(folder / "run"), data
        return runs[task, kind]

    return get


@pytest.mark.parametrize("objective", STAGES)
@pytest.mark.parametrize("kind", ["transformer", "lstm"])
@pytest.mark.parametrize("task", ["captions", "text", "word-ordering", "parsing"])
def test_every_objective_runs_on_every_model(trained, task, kind, objective):
    run, data = trained(task, kind)
    assert run.manifest().task == task
    norms = [record["grad_norm"] for record in run.log() if record["stage"] == objective]
    assert len(norms) >= 3
    assert max(norms) > 0
    model = seqcritic.load(run.path, objective)
    stored = run.results()[objective]["splits"]["test"]["scores"]
    assert model.evaluate(metrics=list(stored)).scores == stored

    hard = ["Hund Hund unseen Unseen unseen Eule", "", "Bär", " ".join(["Katze", "7"] * 20)]
    if task == "word-ordering":
        for source, output in zip(hard, model.generate(hard), strict=True):
            assert Counter(output.split()) == Counter(source.split())
    if task == "parsing":
        for source, output in zip(hard, model.generate(hard), strict=True):
            assert [arc.word for arc in tree_of(output)] == source.split()
            assert not source or is_tree([arc.head for arc in tree_of(output)])
        found = seqcritic.score(
            run.outputs_file(objective, "test", ".conllu"), data / "test.conllu"
        )
        assert (found.items, found.scores) == (12, stored)
        assert "Left 1 out of training as non-projective" in " ".join(run.manifest().notes)


def test_translation_gives_ordinary_text_line_for_line(trained, cli, tmp_path):
    run, _ = trained("text", "lstm")
    (tmp_path / "in.de").write_text("Hund\n\nEule\u2028Fuchs\n" + "Bär Ω " * 600 + "\n\n", "utf-8")
    arguments = "generate", run.path, tmp_path / "in.de", "--stage", "cross-entropy"
    code, out, _ = cli(*arguments)
    lines = out.split("\n")[:-1]
    assert (code, lines[:3], lines[4:]) == (0, ["The dog.", "", "The owl fox."], [""])
    assert cli(*arguments, "--out", tmp_path / "out.en")[0] == 0
    assert (tmp_path / "out.en").read_text() == out
    assert cli(*arguments, "--n-best", 2, "--out", tmp_path / "out.json")[0] == 0
    assert [*json.loads((tmp_path / "out.json").read_text())[1]] == [
        "id",
        "rank",
        "score",
        "log_prob",
        "output",
    ]
    assert "is an input of this command" in cli(*arguments, "--out", tmp_path / "in.de")[2]
    with pytest.raises(InputError, match="could be a text or a file"):
        seqcritic.generate(run.path, str(tmp_path / "in.de"))
    assert run.gallery()[0]["source"] in run.report_file.read_text("utf-8")


def test_parsing_reads_plain_text_or_conllu_and_writes_conllu(trained, cli, tmp_path):
    run, _ = trained("parsing")
    (tmp_path / "in.txt").write_text("Eule Fuchs Hund\nKatze\n")
    (tmp_path / "in.conllu").write_text(cli("generate", run.path, tmp_path / "in.txt")[1])
    parsed = read_conllu(TextFile(tmp_path / "in.conllu"))
    assert [example.source for example in parsed] == ["Eule Fuchs Hund", "Katze"]
    assert cli("generate", run.path, tmp_path / "in.conllu", "--out", tmp_path / "o.conllu")[0] == 0
    assert (tmp_path / "o.conllu").read_text() == (tmp_path / "in.conllu").read_text()


@pytest.mark.parametrize("option", [{"max_length": 3}, {"min_length": 9}, {"no_repeat": 1}])
def test_what_would_break_a_permutation_is_refused(trained, option):
    with pytest.raises(InputError, match="does not apply to word-ordering"):
        seqcritic.generate(trained("word-ordering")[0].path, ["a a b"], **option)


@pytest.fixture(scope="module")
def beam_optimized(tmp_path_factory):
    """From weights so poor that beam optimization is sure to beat them."""
    data, folder = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("run")
    file = recipe(folder, "lstm", ["cross-entropy", "beam-optimization"])
    keys = {"cross-entropy.max_steps": 1, "beam-optimization.learning_rate": 0.02}
    keys |= {"beam-optimization.max_steps": 24, "beam-optimization.epochs": 8}
    seqcritic.train(data, folder / "run", recipe=file, overrides=keys, **write_task("text", data))
    return folder / "run"


def test_a_beam_optimized_stage_decodes_by_its_own_rule(beam_optimized):
    model = seqcritic.load(beam_optimized)
    assert model.policy.scoring == "sum"
    assert seqcritic.load(beam_optimized, "cross-entropy").policy.scoring == "probability"
    assert model.recipe.decoding.beam_size == 5
    assert "log_prob" not in model.outputs(["Hund"], n_best=2).rows[0]


@pytest.mark.parametrize(
    "option",
    [["--sample"], ["--length-penalty", 1], ["--mbr", "chrf"], ["--beam", 4, "--groups", 2]],
)
def test_a_beam_optimized_stage_refuses_what_needs_probabilities(beam_optimized, cli, option):
    code, _, error = cli("evaluate", beam_optimized, *option)
    assert (code, "needs probabilities" in error) == (2, True)
    assert cli("evaluate", beam_optimized, "--stage", "cross-entropy", *option)[0] == 0


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("self-critical", [], "no probabilities to sample from"),
        ("parsing", [], "was trained for the text task"),
        ("beam-optimization", ["decoding.sample=true"], "needs probabilities"),
        ("beam-optimization", ["beam-optimization.constrained=false"], "has no constraints"),
        ("beam-optimization", ["beam-optimization.beam_size=1"], "between 2 and"),
        ("cross-entropy", ["model.grid=2"], "--set model.grid: grid has no effect on the text"),
        ("cross-entropy", ["metrics=uas"], "uas scores CoNLL-U trees"),
    ],
)
def test_recipes_that_make_no_sense_are_refused(beam_optimized, tmp_path, name, keys, message):
    with pytest.raises(InputError, match=message):
        seqcritic.train(None, tmp_path, recipe=name, start_from=beam_optimized, overrides=keys)


def test_a_users_constraint_holds_in_training_and_decoding(trained, cli, tmp_path, monkeypatch):
    start, _ = trained("text", "lstm")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "dog_rules.py").write_text(RULES)
    (tmp_path / "in.de").write_text("Hund\n")
    seen, reward = [], "seqcritic.rewards.metric.MetricReward.__call__"
    monkeypatch.setattr(reward, lambda _, outputs, __: seen.extend(outputs) or [0.0] * len(outputs))
    rule = "--constraint", "dog_rules:NoDogs"
    line = "train", "--out", "run", "--from", f"{start.path}:cross-entropy", "--recipe"
    line += "self-critical", "--set", "self-critical.max_steps=2"
    assert cli(*line, *rule)[0] == 0
    assert len(seen) > 50
    assert not any("dog" in output.text.replace(".", "").split() for output in seen)
    assert "its constraints were dog_rules:NoDogs" in cli(*line)[2]

    del sys.modules["dog_rules"]
    assert "was trained with the constraint(s)" in cli("generate", "run", "in.de")[2]
    assert cli("generate", "run", "in.de", "--constraint", "none")[1] == "The dog.\n"
    assert "dog_rules" not in sys.modules  # A run never imports what it names.
    assert cli("generate", "run", "in.de", *rule)[1] not in ("", "The dog.\n")


@pytest.mark.parametrize("stop_at", [2, 38, 44, 47])
def test_a_stopped_text_run_resumes_to_the_same_weights(trained, tmp_path, monkeypatch, stop_at):
    whole, data = trained("text")
    calls, update = iter(range(1, 999)), Updater.__call__

    def failing(*arguments):
        if next(calls) == stop_at:
            raise KeyboardInterrupt
        return update(*arguments)

    monkeypatch.setattr(Updater, "__call__", failing)
    options = {"recipe": whole.recipe_file, "source": "de", "target": "en", "separate_rows": True}
    options["overrides"] = [f"{name}.checkpoint_every=1" for name in list(STAGES)[1:]]
    with pytest.raises(KeyboardInterrupt):
        seqcritic.train(data, tmp_path / "run", **options)
    seqcritic.train(data, tmp_path / "run", **options)
    resumed = RunFolder(shutil.move(tmp_path / "run", tmp_path / "moved"))
    losses = ([r["loss"] for r in run.log() if "loss" in r][-12:] for run in (whole, resumed))
    assert next(losses) == next(losses)
    ours, theirs = (Checkpoint.find(run.path).weights() for run in (whole, resumed))
    assert all(torch.equal(ours[key], theirs[key]) for key in ours)


@pytest.mark.parametrize(
    ("task", "name"),
    [("text", "test.en"), ("word-ordering", "dev.txt"), ("parsing", "test.conllu")],
)
def test_generate_never_overwrites_the_runs_data(trained, tmp_path, task, name):
    run, data = trained(task)
    with pytest.raises(InputError, match="is an input"):
        seqcritic.generate(run.path, ["Hund"], out=data / name)
    (tmp_path / "study.db").write_text("Not ours.")
    with pytest.raises(InputError, match=r"not as seqcritic wrote it|give a file name that ends"):
        seqcritic.generate(run.path, ["Hund"], out=tmp_path / "study.db")
