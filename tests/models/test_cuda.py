"""A GPU gives what the CPU gives. These are skipped where there is none."""

import pytest
import torch

import seqcritic
from common import TINY
from fine_tuning import examples_for, gradient, sources_for, train
from reading import STAGES
from seqcritic.objectives.base import Progress
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.runs.folder import RunFolder
from seqcritic.training.updater import Updater
from task_data import write_task
from tiny_models import FAMILIES
from whole_step import CASES, updates

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SEARCHES = [
    {"beam": 1},
    {"beam": 5, "no_repeat": 2},
    {"beam": 4, "groups": 2},
    {"sample": True, "top_p": 0.9, "top_k": 8, "seed": 0},
    {"mbr": "cider-d", "samples": 6, "seed": 0},
]


@pytest.mark.parametrize("case", CASES)
def test_each_objective_gives_the_cpus_update(case):
    for (ours, record), (theirs, expected) in zip(
        updates(case, device="cuda"), updates(case), strict=True
    ):
        assert ours.is_cuda
        torch.testing.assert_close(ours.cpu(), theirs, atol=1e-7, rtol=0)
        assert record == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_each_decoder_gives_the_cpus_texts(search, run, shapes):
    photos = sorted(shapes.parent.glob("images/*"))[:20]
    found = [seqcritic.load(run, device=d).generate(photos, **search) for d in ("cuda", "cpu")]
    assert found[0] == found[1]


@pytest.mark.parametrize("lora", [0, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_pretrained_models_give_the_cpus_gradient(family, lora, pretrained, shapes):
    def reward(outputs, _):
        return [len(output.text) / 10 for output in outputs]

    found = []
    for device in ("cuda", "cpu"):
        torch.manual_seed(0)
        policy = seqcritic.pretrained(pretrained(family), device, lora=lora)
        batch = policy.collate(examples_for(family, shapes))
        assert batch.device.type == device
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            (chunk,) = SelfCritical(reward, 6, samples=3)(policy, batch, Progress(seed=(1,)))
            found.append(gradient(chunk.loss, policy).cpu())
    assert (found[0] - found[1]).norm() < 1e-3 * found[1].norm()


@pytest.mark.parametrize("family", FAMILIES)
def test_pretrained_models_train_in_bf16_and_move_to_a_cpu(
    family, pretrained, shapes, pairs, tmp_path
):
    sets = {"model.lora": 2 * (FAMILIES.index(family) % 2), "device": "cuda"}
    results = train(family, pretrained(family), tmp_path / "a", shapes, pairs, STAGES, sets)
    assert {result["precision"] for result in results.values()} == {"bf16"}
    sources = sources_for(family, shapes)
    found = [seqcritic.load(tmp_path / "a", "mixer", d).generate(sources) for d in ("cuda", "cpu")]
    assert found[0] == found[1]


@pytest.mark.parametrize("kind", ["transformer", "lstm"])
@pytest.mark.parametrize("task", ["captions", "text", "word-ordering", "parsing"])
def test_every_objective_trains_each_task_in_bf16(task, kind, shapes, tmp_path):
    data, options = shapes, {"source": "de", "target": "en"} if task == "text" else {}
    sets = {"device": "cuda", "model.kind": kind, "model.width": 32, "cross-entropy.max_steps": 60}
    if task == "captions":
        sets["model.encoder"] = "built-in"
    else:
        (data := tmp_path / "data").mkdir()
        write_task(task, data)
    stages = "".join(f'[[stage]]\nobjective = "{name}"\nmax_steps = 3\n' for name in STAGES)
    (recipe := tmp_path / "r.toml").write_text(f'task = "{task}"\n{stages}')
    sets |= {"cross-entropy.epochs": 60, "cross-entropy.learning_rate": 0.01}
    results = seqcritic.train(data, tmp_path / "run", recipe=recipe, overrides=sets, **options)
    assert list(results) == list(STAGES)
    losses = [r["loss"] for r in RunFolder(tmp_path / "run").log() if r["stage"] == "cross-entropy"]
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.parametrize(("first", "then"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_resumes_on_the_other_device(first, then, shapes, tmp_path, monkeypatch):
    sets = [*TINY, "precision=fp32", "model.dropout=0.0", "cross-entropy.checkpoint_every=5"]
    sets += ["cross-entropy.average=0.5"]

    def losses(name, device):
        out = tmp_path / name
        seqcritic.train(shapes, out, recipe="demo", overrides=[*sets, f"device={device}"])
        return [record["loss"] for record in RunFolder(out).log() if "loss" in record][:12]

    def stopping(self, batch, progress, rate, update=Updater.__call__):
        if progress.seed[-1] == 7:
            raise KeyboardInterrupt
        return update(self, batch, progress, rate)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Updater, "__call__", stopping)
        losses("moved", first)
    assert losses("moved", then) == pytest.approx(losses("whole", "cpu"), rel=1e-3)
