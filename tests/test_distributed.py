"""Micro-batches and several processes give the update that one pass would."""

import json
import os
import re
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import seqcritic
from common import TESTS
from seqcritic.data.shapes import write_shapes
from seqcritic.errors import InputError
from seqcritic.runs.folder import RunFolder
from whole_step import CASES, updates

RECIPE = """
precision = "fp32"
model = { encoder = "built-in", grid = 3, layers = 1, width = 32, dropout = 0.0 }
[[stage]]
objective = "cross-entropy"
max_steps = 12
learning_rate = 0.01
[[stage]]
objective = "self-critical"
max_steps = 5
checkpoint_every = 2
reward = { "stopping:reward" = 1.0, cider-d = 1.0 }
"""
STOPPING = """
from pathlib import Path
calls = []

def reward(outputs, examples):
    calls.extend([1] * (len(outputs) > 13))  # Steps, and not validations.
    if Path("stop").exists() and len(calls) > 3:
        raise KeyError("stopped")
    return [len(output.text) / 100 for output in outputs]
"""


def launch(launcher, *arguments, cwd):
    ways = {
        "torchrun": ["torch.distributed.run", "--standalone", "--nproc-per-node=2"],
        "accelerate": [
            "accelerate.commands.launch",
            "--multi_gpu",
            "--num_processes=2",
            "--main_process_port=0",
        ],
    }
    command = [sys.executable, "-m", *ways[launcher], *map(str, arguments)]
    environment = os.environ | {"SEQCRITIC_CACHE": str(cwd / "cache"), "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )


def assert_same(found, expected):
    for (weights, record), (whole_weights, whole_record) in zip(found, expected, strict=True):
        torch.testing.assert_close(weights, whole_weights, atol=1e-9, rtol=0)
        for own in (record, whole_record):
            own.pop("advantage_std", None)  # It is the mean of each part's.
        assert record == pytest.approx(whole_record, abs=1e-6)
        assert record["grad_norm"] > 0


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("size", [1, 3])
def test_micro_batches_give_the_whole_batchs_update(case, size):
    assert_same(updates(case, size), updates(case))


def test_two_processes_give_one_processs_update(tmp_path):
    done = launch("torchrun", TESTS / "helpers" / "whole_step.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for rank in (0, 1):
        for case, found in json.loads((tmp_path / f"{rank}.json").read_text()).items():
            steps = [(torch.tensor(w, dtype=torch.float64), record) for w, record in found]
            assert_same(steps, updates(case))


def test_a_whole_run_in_two_processes_stops_and_resumes(tmp_path, monkeypatch):
    data = write_shapes(tmp_path / "data", 130)  # 13 are held out, which two do not divide.
    for name, text in [("r.toml", RECIPE), ("stopping.py", STOPPING), ("stop", "")]:
        (tmp_path / name).write_text(text)
    line = ["-m", "seqcritic", "train", data, "--recipe", "r.toml", "--out", "two"]
    failed = launch("torchrun", *line, cwd=tmp_path)
    assert failed.returncode != 0
    assert "error: The reward stopping:reward raised KeyError('stopped')" in failed.stderr
    (tmp_path / "stop").unlink()
    done = launch("accelerate", *line, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Report:") == done.stderr.count("resuming at step 2") == 1
    assert "in 2 processes" in done.stderr
    (keys,) = tmp_path.glob("cache/features/*/keys.bin")
    assert keys.stat().st_size == 16 * 130

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    seqcritic.train(data, "one", recipe="r.toml")
    one, two = RunFolder("one"), RunFolder("two")
    logs = [[record for record in run.log() if "loss" in record] for run in (one, two)]
    for alone, together in zip(*logs, strict=True):
        assert alone["step"] == together["step"]
        assert alone["grad_norm"] == pytest.approx(together["grad_norm"], rel=0.01)
    for stage in one.results():
        assert list(one.outputs(stage, "test").items()) == list(two.outputs(stage, "test").items())
        weights = [load_file(run.weights_file(stage))["output.weight"] for run in (one, two)]
        torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


THREADS = """
import atexit, os
def threads():
    return set(os.listdir("/proc/self/task"))
atexit.register(lambda: print(f"left: {len(threads() & working)} of {len(working)}"))
import torch
from seqcritic.distributed import DistributedContext
distributed = DistributedContext.join("cpu")
idle = threads()
distributed.all_gather(None)
working = threads() - idle
torch.optim.AdamW([torch.nn.Parameter(torch.zeros(1))])  # Its imports hold the default group.
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads as Linux shows them")
def test_no_thread_that_exchanged_tensors_outlives_python(tmp_path):
    """Such a thread aborts its process now and then. `exits.py` looks for that at length."""
    (tmp_path / "threads.py").write_text(THREADS)
    done = launch("torchrun", "threads.py", cwd=tmp_path)
    assert len(re.findall("left: 0 of [1-9]", done.stdout)) == 2, done.stdout + done.stderr


def test_trackers_get_the_log_and_are_off_by_default(run, tmp_path, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert not {"tensorboard", "wandb"} & {path.name for path in run.iterdir()}
    for key, value in {"MODE": "offline", "ERROR_REPORTING": "false", "CONSOLE": "off"}.items():
        monkeypatch.setenv(f"WANDB_{key}", value)
    for key in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{key}_DIR", str(tmp_path / key))
    sets, out = ["trackers=tensorboard,wandb", "self-critical.max_steps=3"], tmp_path / "run"
    seqcritic.train(None, out, start_from=run, recipe="self-critical", overrides=sets)
    events = EventAccumulator(str(out / "tensorboard")).Reload()
    logged = [record["reward"] for record in RunFolder(out).log()]
    assert [e.value for e in events.Scalars("self-critical/reward")] == pytest.approx(logged)
    assert [e.step for e in events.Scalars("self-critical/validation/cider-d")] == [3]
    (stored,) = out.glob("wandb/offline-*/*.wandb")
    assert b"self-critical/reward" in stored.read_bytes()

    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(InputError, match=r'pip install "seqcritic\[wandb\]"'):
        seqcritic.train(
            None, tmp_path / "b", start_from=run, recipe="self-critical", overrides=sets
        )
