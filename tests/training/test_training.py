import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch

import seqcritic
from common import TINY
from reading import load_dataset
from resuming import go_on, steps, weights
from seqcritic.data.shapes import write_shapes
from seqcritic.errors import InputError
from seqcritic.objectives.base import Progress
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.rewards.metric import MetricReward
from seqcritic.runs.folder import RunFolder

BASELINES = ["none", "greedy", "beam", "leave-one-out", "batch-mean", "moving-average", "critic"]


def test_both_stages_learn(run, tmp_path):
    losses = [record["loss"] for record in steps(run) if record["stage"] == "cross-entropy"]
    assert losses[-1] < 0.7 * losses[0]
    go_on(run, tmp_path, epochs=12, learning_rate=3e-3, validate_every=99)
    rewards = [record["reward"] for record in steps(tmp_path)]
    assert min(rewards[-6:]) > max(rewards[:6])


def test_the_chosen_weights_are_the_best_on_validation_data(run):
    for name, result in RunFolder(run).results().items():
        seen = {
            r["step"]: r["validation"]
            for r in steps(run)
            if r["stage"] == name and "validation" in r
        }
        seen = ({0: result["start"]["scores"]} if result["start"] else {}) | seen
        assert result["chosen_step"] == max(
            seen, key=lambda step: (seen[step]["cider-d"], sum(seen[step].values()), step)
        )
        assert seqcritic.evaluate(run, name, "val").scores == seen[result["chosen_step"]]


def test_a_stage_that_only_does_harm_keeps_its_starting_weights(run, tmp_path, capsys):
    results = go_on(
        run, tmp_path, max_steps=3, learning_rate=1.0, reward={"cider-d": -1.0}, select_by="cider-d"
    )
    assert results["self-critical"]["chosen_step"] == 0
    assert "nothing beat the starting weights" in capsys.readouterr().err
    assert "nothing beat the starting weights" in (tmp_path / "report.html").read_text("utf-8")
    torch.testing.assert_close(weights(tmp_path), weights(run, "cross-entropy"), atol=0, rtol=0)


@pytest.mark.parametrize("baseline", BASELINES)
def test_a_crash_then_the_same_line_gives_the_same_steps(run, tmp_path, monkeypatch, baseline):
    keys = {"baseline": baseline, "epochs": 2, "checkpoint_every": 2, "cross_entropy": 0.1}
    keys |= {"temperature": {"start": 1.2, "end": 0.8}, "entropy_bonus": 0.01}
    keys |= {"reward": {"cider-d": 1.0, "bleu-4": 0.5, "rouge-l": 0.5}, "learning_rate": 1e-3}
    monkeypatch.setattr("seqcritic.api.training.report", lambda _: None)
    go_on(run, tmp_path / "calm", **keys)
    append = RunFolder.append_log

    def crash(self, record):
        append(self, record)
        if record["step"] == 5:
            raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(RunFolder, "append_log", crash)
        go_on(run, tmp_path / "rough", **keys)
    go_on(run, tmp_path / "rough", **keys)
    assert [r["step"] for r in RunFolder(tmp_path / "rough").log() if "resumed_at_step" in r] == [4]
    assert steps(tmp_path / "rough") == steps(tmp_path / "calm")
    torch.testing.assert_close(
        weights(tmp_path / "rough"), weights(tmp_path / "calm"), atol=0, rtol=0
    )


@pytest.mark.skipif(sys.platform == "win32", reason="a child cannot be sent Ctrl-C alone there")
def test_ctrl_c_saves_and_the_same_line_resumes(run, shapes, tmp_path, cli):
    line = ["train", shapes, "--out", tmp_path, "--recipe", "demo", *(f"--set={s}" for s in TINY)]
    process = subprocess.Popen([sys.executable, "-m", "seqcritic", *line], stderr=subprocess.PIPE)
    while len(RunFolder(tmp_path).log()) < 2 and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    message = process.communicate()[1].decode()
    assert (process.returncode, "Traceback" in message) == (130, False)
    assert f"saved at step {len(steps(tmp_path))}" in message
    assert cli(*line)[0] == 0
    assert steps(tmp_path) == steps(run)
    torch.testing.assert_close(weights(tmp_path), weights(run), atol=0, rtol=0)


def test_the_same_line_on_a_finished_run_trains_nothing(run, shapes, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    assert seqcritic.train(shapes, copy, recipe="demo", overrides=TINY) == RunFolder(run).results()
    assert RunFolder(copy).log() == RunFolder(run).log()


def test_a_different_job_is_refused_with_the_difference(run, shapes, tmp_path):
    with pytest.raises(InputError, match=r"self-critical\.samples was 5 and is now 3"):
        seqcritic.train(shapes, run, recipe="demo", overrides=[*TINY, "self-critical.samples=3"])
    changed = shutil.copytree(shapes.parent, tmp_path / "data") / shapes.name
    changed.write_text(changed.read_text().replace("red", "crimson", 1))
    with pytest.raises(InputError, match="split has other inputs or references"):
        seqcritic.train(changed, run, recipe="demo", overrides=TINY)
    with pytest.raises(InputError, match="holds other files"):
        seqcritic.train(shapes, tmp_path, recipe="demo")
    with RunFolder(run).locked(), pytest.raises(InputError, match="Another command"):
        seqcritic.train(shapes, run, recipe="demo", overrides=TINY)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recipe", "self-critical"], "which needs a trained model"),
        (["--set", "model.encoder=nobody/nothing"], "Cannot download or load the model"),
        (["--set", "model.layer=2"], "unknown key 'layer'"),
        (["--set", "device=abacus"], "no device 'abacus'"),
        (["--from", "nowhere"], "is not a run"),
        (["--images", "nowhere"], "no such folder"),
    ],
)
def test_bad_input_is_refused_before_a_run_exists(shapes, tmp_path, options, message):
    line = [sys.executable, "-m", "seqcritic", "train", shapes, "--out", tmp_path / "r", *options]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert message in done.stderr
    assert not (tmp_path / "r").exists()


def test_from_refuses_another_model(run, tmp_path):
    with pytest.raises(InputError, match=r"model\.width is 64, but .* has 32"):
        seqcritic.train(None, tmp_path, start_from=run, overrides=["model.width=64"])


def test_held_out_words_stay_out_of_the_vocabulary(shapes, tmp_path):
    rows = [json.loads(line) for line in shapes.read_text().splitlines()]
    for number, row in enumerate(rows):
        row["split"] = ["train", "val", "test"][number % 3]
        row["captions"] = [f"{text} {row['split']}word" for text in row["captions"]]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    keys = [*TINY, "cross-entropy.max_steps=1", "self-critical.max_steps=1", "score_test=false"]
    out = tmp_path / "run"
    results = seqcritic.train(
        tmp_path / "a.json", out, images=shapes.parent, recipe="demo", overrides=keys
    )
    words = json.loads((out / "vocabulary.json").read_text())
    assert [word for word in words if word.endswith("word")] == ["trainword"]
    assert list(results["self-critical"]["splits"]) == ["validation"]


def test_an_objective_works_in_a_plain_loop(run, shapes):
    captioner = seqcritic.load(run, "cross-entropy", device="cpu")
    examples = load_dataset(shapes).splits["train"]
    captioner.prepare(examples)
    policy, rewards = captioner.policy, []
    objective = SelfCritical(MetricReward(examples, {"cider-d": 1.0}), max_length=20)
    optimizer = torch.optim.Adam(policy.parameters(), 3e-3)
    torch.manual_seed(0)
    for _ in range(25):
        optimizer.zero_grad()
        for chunk in objective(policy, policy.collate(examples[:8]), Progress()):
            (chunk.loss / chunk.count).backward()
            rewards.append(chunk.statistics["reward"][0])
        optimizer.step()
    assert min(rewards[-5:]) > max(rewards[:5])


def test_photos_that_the_starting_weights_saw_are_never_held_out(run, shapes, tmp_path):
    keys = ["data.split_seed=1", "self-critical.max_steps=1"]
    more = write_shapes(tmp_path / "more", 200)  # The first 120 are the same pictures.
    out = tmp_path / "b"
    seqcritic.train(more, out, recipe="self-critical", start_from=run, overrides=keys)
    seen = {example.id for example in load_dataset(shapes).splits["train"]}
    drawn = [example.id for example in load_dataset(more, split_seed=1).splits["test"]]
    rows = json.loads(RunFolder(out).outputs_file("self-critical", "test").read_text())
    assert (
        [row["image_id"] for row in rows] == [name for name in drawn if name not in seen] != drawn
    )
    assert seqcritic.evaluate(out).items == len(rows)
