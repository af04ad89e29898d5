"""Unlucky machines, and being a guest in someone else's process."""

import json
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import transformers

import seqcritic
from common import TINY
from fine_tuning import train
from seqcritic.data.shapes import write_shapes
from seqcritic.errors import InputError


def test_score_needs_no_folder_to_write_to(tmp_path):
    """A file stands where each cache folder would be, which stops root too."""
    shutil.copytree(
        Path(seqcritic.__file__).parent,
        tmp_path / "seqcritic",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("seqcritic/metrics/__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "a.txt").write_text("a dog runs\n")
    places = ("HOME", "XDG_CACHE_HOME", "SEQCRITIC_CACHE", "NUMBA_CACHE_DIR")
    line = ["score", "a.txt", "--refs", "a.txt", "--metrics", "bleu-1", "--per-item", "b.csv"]
    done = subprocess.run(
        [sys.executable, "-m", "seqcritic", *line],
        cwd=tmp_path,
        env=os.environ | dict.fromkeys(places, str(tmp_path / "home")),
        capture_output=True,
        text=True,
    )
    assert done.stdout.split()[:2] == ["bleu-1", "100.0"], done.stderr


def test_threads_share_a_captioner_and_nothing_is_written(run, tmp_path, monkeypatch):
    photos = sorted(write_shapes(tmp_path / "new", 48, seed=5).parent.glob("images/*"))
    monkeypatch.setenv("SEQCRITIC_CACHE", str(tmp_path / "cache"))
    model = seqcritic.load(run)
    with ThreadPoolExecutor(8) as pool:
        found = [
            text
            for own in pool.map(model.generate, [photos[n : n + 2] for n in range(0, 48, 2)])
            for text in own
        ]
    model.evaluate()
    assert not (tmp_path / "cache").exists()
    cached = seqcritic.load(run)
    cached.prepare(cached.outputs(photos).examples)
    assert (found, (tmp_path / "cache").exists()) == (cached.generate(photos), True)


def test_the_callers_generator_and_logging_are_left_alone(shapes, pretrained, tmp_path):
    folder, logging = pretrained("t5"), transformers.logging
    logging.set_verbosity_info()
    try:
        torch.manual_seed(7)
        before = torch.get_rng_state(), dict(os.environ), logging.is_progress_bar_enabled()
        sets = [*TINY, "cross-entropy.max_steps=2", "self-critical.max_steps=1"]
        seqcritic.train(shapes, tmp_path, recipe="demo", overrides=sets)
        seqcritic.load(tmp_path), seqcritic.pretrained(folder)
        assert torch.equal(torch.get_rng_state(), before[0])
        assert (logging.get_verbosity(), logging.is_progress_bar_enabled()) == (
            logging.INFO,
            before[2],
        )
        assert os.environ.get("USE_HUB_KERNELS") == before[1].get("USE_HUB_KERNELS")
    finally:
        logging.set_verbosity_warning()


@pytest.mark.parametrize("keys", [{}, {"lora": 2}])
@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_a_policy_is_saved_and_loaded_inside_another_module(family, keys, pretrained):
    one, other = (
        torch.nn.ModuleDict({"policy": seqcritic.pretrained(pretrained(family), "cpu", **keys)})
        for _ in range(2)
    )
    with torch.no_grad():
        for weight in filter(lambda p: p.requires_grad, one.parameters()):
            weight.add_(1)
    assert list(one.state_dict()) == [f"policy.{key}" for key in one.policy.state_dict()]
    other.load_state_dict(one.state_dict())
    torch.testing.assert_close(list(one.parameters()), list(other.parameters()), atol=0, rtol=0)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_exported_weights_are_as_readable_as_any_file(pretrained, shapes, pairs, tmp_path):
    train("gpt2", pretrained("gpt2"), tmp_path / "a", shapes, pairs, ["cross-entropy"])
    (tmp_path / "plain").touch()
    files = [*seqcritic.export(tmp_path / "a", tmp_path / "out").iterdir(), tmp_path / "plain"]
    assert len({stat.S_IMODE(file.stat().st_mode) for file in files}) == 1


@pytest.mark.parametrize("named", [{}, {"attn_implementation": "someone/kernel"}])
def test_no_kernel_is_fetched_from_the_hub(named, pretrained, tmp_path, monkeypatch):
    import kernels

    asked, folder = [], shutil.copytree(pretrained("llama"), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | named))
    monkeypatch.setattr(kernels, "get_kernel", lambda *given, **_: asked.append(given))
    monkeypatch.setattr(
        "transformers.modeling_utils.kernelize", lambda *given, **_: asked.append(given)
    )
    assert seqcritic.pretrained(folder).model.use_kernels is False
    assert not asked
    transformers.AutoModelForCausalLM.from_pretrained(pretrained("llama"))
    assert asked  # Left to itself, it would have.


def test_a_gated_model_says_to_log_in(monkeypatch):
    from huggingface_hub.errors import GatedRepoError

    def gated(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError, "401 Client Error.\n\nPlease log in.")

    monkeypatch.setattr("huggingface_hub.snapshot_download", gated)
    with pytest.raises(InputError, match=r"gated.*log in with: hf auth login"):
        seqcritic.pretrained("someone/model")
