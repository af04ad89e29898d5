"""A sweep's runs are the ones that each variant would have been alone."""

import json
import shutil
import sys

import pytest
import torch
from safetensors.torch import load_file

import seqcritic
from common import TINY
from seqcritic.errors import InputError
from seqcritic.objectives.base import Objective
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.sweep import SweepFolder
from seqcritic.training.trainer import Trainer
from seqcritic.training.updater import Updater

SHORT = [*TINY, "cross-entropy.max_steps=6", "self-critical.max_steps=2", "decoding.beam_size=1"]
SHORT += ["self-critical.select_by=last"]
SWEPT = ["seed=0,1", "self-critical.baseline=greedy,critic"]


def train(shapes, out, *sets, **more):
    return seqcritic.train(shapes, out, recipe="demo", overrides=[*SHORT, *sets], **more)


def weights(run, stage):
    return load_file(RunFolder(run).weights_file(stage))


def same_weights(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


def spy_on_stages(patch):
    """The stages that train, as (run, stage)."""
    fit, seen = Trainer.fit, []

    def noting(self, stage, *others):
        seen.append((self.run.path.name, stage.name))
        return fit(self, stage, *others)

    patch.setattr(Trainer, "fit", noting)
    return seen


@pytest.fixture
def fits(monkeypatch):
    return spy_on_stages(monkeypatch)


@pytest.fixture(scope="module")
def swept(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("sweeps") / "sweep"
    with pytest.MonkeyPatch.context() as patch:
        seen = spy_on_stages(patch)
        return out, train(shapes, out, *SWEPT, control=True), seen


@pytest.fixture
def copy(swept, tmp_path):
    return shutil.copytree(swept[0], tmp_path / "copy")


def test_a_shared_stage_trains_once_and_each_run_ends_as_it_would_alone(swept, shapes, tmp_path):
    out, results, seen = swept
    assert [run for run, stage in seen if stage == "cross-entropy"] == [
        "baseline=greedy,seed=0",
        "baseline=greedy,seed=1",
    ]
    assert len(seen) == 2 + 4 + 2 == 2 + len(results)
    alone = train(shapes, tmp_path, "seed=1", "self-critical.baseline=critic")
    variant = out / "baseline=critic,seed=1"
    for stage, result in alone.items():
        assert same_weights(weights(variant, stage), weights(tmp_path, stage))
        assert results[variant.name][stage]["splits"] == result["splits"]
    assert [r.get("loss") for r in RunFolder(variant).log()] == [
        r.get("loss") for r in RunFolder(tmp_path).log()
    ]
    assert (variant / "recipe.toml").read_text() == (tmp_path / "recipe.toml").read_text()
    other = out / "baseline=greedy,seed=1"
    assert not same_weights(*(weights(run, "self-critical") for run in (variant, other)))


def test_a_stage_is_not_shared_where_a_later_reward_chooses_its_checkpoint(shapes, tmp_path, fits):
    train(shapes, tmp_path / "a", "self-critical.reward=cider-d,rouge-l")
    assert [stage for _, stage in fits].count("cross-entropy") == 2
    fits.clear()
    train(
        shapes,
        tmp_path / "b",
        "self-critical.reward=cider-d,rouge-l",
        "cross-entropy.select_by=bleu-1",
    )
    assert [stage for _, stage in fits].count("cross-entropy") == 1


def test_a_variant_is_an_ordinary_run_even_without_the_others(swept, shapes, tmp_path, cli):
    name = "baseline=critic,seed=0"
    run = shutil.copytree(swept[0] / name, tmp_path / name)
    stored = swept[1][name]["cross-entropy"]["splits"]["test"]["scores"]
    assert seqcritic.evaluate(run, stage="cross-entropy").scores == stored
    assert cli("generate", run, shapes.parent / "images/0000.png")[0] == 0
    line = ["train", "--out", tmp_path / "on", "--recipe", "mixer", "--set", "mixer.max_steps=1"]
    assert cli(*line, "--from", f"{run}:cross-entropy")[0] == 0
    assert "is a sweep. Give one of its runs" in cli(*line, "--from", swept[0])[2]


def test_it_resumes_within_a_stage_and_takes_more_seeds(swept, shapes, tmp_path, monkeypatch, fits):
    call, steps = Updater.__call__, []

    def crash(*arguments):
        steps.append(None)
        if len(steps) == 6 + 2 + 2:  # The second variant's second step.
            raise KeyboardInterrupt
        return call(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Updater, "__call__", crash)
        train(shapes, tmp_path, SWEPT[1], "self-critical.checkpoint_every=1")
    assert "1 run(s) have not finished" in " ".join(seqcritic.table(tmp_path).notes)
    fits.clear()
    train(None, tmp_path, *SWEPT)
    assert [run[-6:] for run, _ in fits] == ["seed=0", *["seed=1"] * 3]
    for variant in SweepFolder(tmp_path).variants():
        ours, theirs = (
            weights(out / variant.name, "self-critical") for out in (tmp_path, swept[0])
        )
        assert same_weights(ours, theirs)


def test_one_more_value_shares_the_earlier_stage_and_control(copy, shapes, fits):
    found = train(shapes, copy, "seed=1", "self-critical.baseline=none", control=True)
    assert fits == [("baseline=none,seed=1", "self-critical")]
    assert list(found) == ["baseline=none,seed=1", "control,seed=1"]
    assert len(SweepFolder(copy).variants()) == 7


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        (["seed=2", SWEPT[1], "model.layers=2"], "model.layers was 1 and is now 2"),
        (["seed=0,1,2"], "sweeps self-critical.baseline, seed, and this line sweeps seed"),
    ],
)
def test_a_sweep_is_not_extended_by_another_job(copy, shapes, fits, sets, message):
    before = (copy / "sweep.json").read_text()
    with pytest.raises(InputError, match=message):
        train(shapes, copy, *sets)
    assert (fits, (copy / "sweep.json").read_text()) == ([], before)


def test_code_that_only_the_folder_names_is_never_imported(copy, shapes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    file = copy / "sweep.json"
    file.write_text(file.read_text().replace('"greedy"', '"planted:Baseline"'))
    train(shapes, copy, "seed=0", "self-critical.baseline=none", control=True)
    assert "planted" not in sys.modules


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("self-critical.baseline=greedy,gready", "baseline=gready,seed=0: --set self-critical.b"),
        ("seed=0,1,-1", "greater than or equal to 0"),
        ("model.min_count=1,100000", "knows only"),  # It takes the data to tell.
        ("self-critical.reward=cider-d,quality", "quality"),
        ("self-critical.reward=cider-d,absent:reward", "No module named 'absent'"),
        ("self-critical.reward=cider-d,cider", "are one recipe"),
        ("seed=0,0", "lists 0 twice"),
        ("seed=0,", "a value is missing"),
        ("self-critical.micro_batch=2,4", "Give it one value"),
    ],
)
def test_a_bad_value_is_refused_before_anything_is_written(shapes, tmp_path, key, message):
    with pytest.raises(InputError, match=message):
        train(shapes, tmp_path / "out", key)
    assert not (tmp_path / "out").exists()


def test_a_huge_sweep_is_refused_without_being_listed(shapes, tmp_path):
    with pytest.raises(InputError, match=r"2,000,000,000,000 runs.* at most 256"):
        overrides = {"seed": range(10**12), "model.layers": [1, 2]}
        seqcritic.train(shapes, tmp_path, recipe="demo", overrides=overrides)


def test_a_run_or_a_users_folder_does_not_become_a_sweep(run, shapes, tmp_path):
    with pytest.raises(InputError, match="holds one run"):
        train(shapes, run, "seed=0,1")
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        train(shapes, tmp_path, "seed=0,1")


def test_a_second_command_is_refused_while_one_trains(copy, shapes):
    with RunFolder(copy).locked(), pytest.raises(InputError, match="Another command"):
        train(shapes, copy, *SWEPT)


def test_the_control_is_the_cross_entropy_stage_that_one_would_write(swept, shapes, tmp_path):
    (recipe := tmp_path / "by-hand.toml").write_text(
        """
        seed = 1
        model = { encoder = "built-in", grid = 3, layers = 1, width = 32, feedforward = 64 }
        decoding = { beam_size = 1 }
        [[stage]]
        objective = "cross-entropy"
        max_steps = 6
        learning_rate = 0.01
        [[stage]]
        name = "more"
        objective = "cross-entropy"
        max_steps = 2
        learning_rate = 2e-4
        weight_decay = 0.0
        select_by = "last"
        """
    )
    seqcritic.train(shapes, tmp_path / "run", recipe=recipe)
    control = weights(swept[0] / "control,seed=1", "self-critical-control")
    assert same_weights(control, weights(tmp_path / "run", "more"))


def test_a_control_takes_its_stages_batches_and_has_keys_of_its_own(run, tmp_path, monkeypatch):
    forward, batches = Objective.__call__, {}

    def noting(self, policy, batch, progress):
        batches.setdefault(type(self).__name__, []).append([e.id for e in batch.examples])
        return forward(self, policy, batch, progress)

    monkeypatch.setattr(Objective, "__call__", noting)
    sets = {"self-critical.epochs": 1, "self-critical.batch_size": [48, 96]}
    sets |= {"self-critical.reward": "chrf", "control.learning_rate": 0.005}
    found = seqcritic.train(
        None, tmp_path, recipe="self-critical", start_from=run, overrides=sets, control=True
    )
    assert list(found) == [
        "batch_size=48,seed=0", "control,seed=0", "batch_size=96,seed=0", "control-2,seed=0"
    ]  # fmt: skip
    assert batches["SelfCritical"] == batches["CrossEntropy"] and len(batches["CrossEntropy"]) == 3
    assert "learning_rate = 0.005" in (tmp_path / "control,seed=0/recipe.toml").read_text()
    pairs = {(each.label, each.against) for each in seqcritic.table(tmp_path).differences}
    for size in (48, 96):
        stage = f"self-critical (batch_size={size})"
        assert {(stage, "start"), (stage, f"self-critical-control (batch_size={size})")} <= pairs


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("control.max_steps=9", "very batches"),
        ("control.learning_rate=0.1,0.2", "--set control.learning_rate: Input should be"),
        ("control.baseline=greedy", "unknown key"),
    ],
)
def test_a_control_that_would_be_none_is_refused(shapes, tmp_path, key, message):
    with pytest.raises(InputError, match=message):
        train(shapes, tmp_path, key, control=True)
    with pytest.raises(InputError, match="every stage is cross-entropy"):
        seqcritic.train(
            shapes,
            tmp_path,
            recipe="cross-entropy",
            overrides={"model.encoder": "built-in"},
            control=True,
        )


def test_train_prints_the_table_and_report_keeps_stdout_for_its_path(copy, shapes, cli):
    sets = [f"--set={key}" for key in (*SHORT, *SWEPT)]
    code, out, _ = cli("train", shapes, "--recipe", "demo", "--out", copy, *sets, "--control")
    assert code == 0
    for part in ("self-critical (baseline=critic)", "− self-critical-control", "±", "report.html"):
        assert part in out
    code, out, err = cli("report", copy)
    assert (code, out, "− self-critical-control" in err) == (0, f"{copy / 'report.html'}\n", True)
    photo = shapes.parent / "images/0000.png"
    line = ["generate", copy / "control,seed=0", photo, "--out", copy / "sweep.json"]
    assert "part of the sweep" in cli(*line)[2]


def test_a_newer_or_damaged_sweep_is_refused(copy):
    stored = json.loads((copy / "sweep.json").read_text())
    (copy / "sweep.json").write_text(json.dumps(stored | {"format": 99}))
    with pytest.raises(InputError, match=r"sweep format 99.* Upgrade"):
        seqcritic.table(copy)
    stored["variants"][0]["name"] = "../seed=0"
    (copy / "sweep.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        seqcritic.table(copy)
