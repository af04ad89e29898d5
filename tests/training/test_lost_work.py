"""What was trained is kept, and is judged by one rule."""

import random
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch

import seqcritic
from common import TINY
from resuming import go_on, steps, weights
from seqcritic.errors import InputError
from seqcritic.metrics.selection import rank_of
from seqcritic.runs.folder import RunFolder
from tables import table, write

SMALL = ["model.width=32", "model.layers=1", "cross-entropy.learning_rate=0.01"]
SHORT = {"self-critical.max_steps": 6, "self-critical.checkpoint_every": 2}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answers():
    words = [random.Random(n).choice(["dog", "cat", "red owl"]) for n in range(80)]
    sources = [f"{word.upper()} number {n}" for n, word in enumerate(words)]
    return write("a.jsonl", table(source=sources, target=words))


def test_short_answers_are_judged_by_a_metric_that_sees_them(pretrained):
    sets = [
        "cross-entropy.learning_rate=0.02",
        "cross-entropy.epochs=6",
        "self-critical.max_steps=1",
    ]
    found = seqcritic.train(answers(), "run", start_from=pretrained("t5"), overrides=sets)
    first = found["cross-entropy"]
    assert first["chosen_by"] == found["self-critical"]["reward"] == {"chrf": 1.0}
    assert first["splits"]["validation"]["scores"]["chrf"] > first["start"]["scores"]["chrf"] + 10
    with pytest.raises(InputError, match=r"cannot tell checkpoints apart.*select_by=chrf"):
        seqcritic.train("a.jsonl", "b", overrides=["cross-entropy.select_by=sacrebleu"])


def test_earlier_stages_are_chosen_by_the_runs_reward(shapes):
    sets = [*TINY, "cross-entropy.max_steps=2", "self-critical.max_steps=1"]
    found = seqcritic.train(shapes, "run", recipe="demo", overrides=sets, reward="rouge-l")
    assert [stage["chosen_by"] for stage in found.values()] == [{"rouge-l": 1.0}] * 2


def test_a_tie_is_settled_by_the_other_metrics():
    before, after = ({"sacrebleu": 0.0, "chrf": chrf} for chrf in (21.0, 32.0))
    assert rank_of(after, {"sacrebleu": 1.0}) > rank_of(before, {"sacrebleu": 1.0})


def test_the_last_weights_of_a_stage_that_lost_can_be_had(run, cli):
    keys = {"max_steps": 3, "learning_rate": 1.0, "reward": {"cider-d": -1.0}}
    assert go_on(run, "lost", **keys, select_by="cider-d")["self-critical"]["chosen_step"] == 0
    assert go_on(run, "last", **keys, select_by="last")["self-critical"]["chosen_step"] == 3
    last = seqcritic.load("lost:self-critical@last", device="cpu").policy.state_dict()
    torch.testing.assert_close(last, weights("last"), atol=0, rtol=0)
    assert not torch.equal(last["output.weight"], weights("lost")["output.weight"])
    assert cli("evaluate", "lost", "--stage", "@last")[1] == cli("evaluate", "last")[1]
    assert "self-critical@last" in Path("lost/report.html").read_text("utf-8")


def test_the_loss_can_choose(shapes, cli):
    sets = [*TINY, "cross-entropy.select_by=loss", "self-critical.select_by=last"]
    line = ["train", shapes, "--recipe", "demo", *(f"--set={text}" for text in sets)]
    assert cli(*line, "--out", "run")[0] == 0
    result = RunFolder("run").results()["cross-entropy"]
    seen = {
        r["step"]: r["validation"]["loss"]
        for r in steps("run")
        if "loss" in r.get("validation", ())
    }
    assert result["chosen_step"] == min(seen, key=seen.get)

    model = seqcritic.load("run", "cross-entropy", "cpu")
    examples, policy, nats = model.dataset().splits["validation"], model.policy, []
    model.prepare(examples)
    for example in examples:
        for ids in map(policy.tokenizer.encode, example.references):
            state = policy.start(policy.encode(policy.collate([example])), 1, len(ids))
            for fed, token in zip([policy.tokenizer.bos, *ids], ids, strict=False):
                with torch.no_grad():
                    logits, state = policy.step(state, torch.tensor([fed]))
                nats.append(-float(logits.log_softmax(1)[0, token]))
    assert min(seen.values()) == pytest.approx(sum(nats) / len(nats), rel=1e-4)
    for bad in ("self-critical.reward=last", "cross-entropy.select_by.loss=0.5"):
        assert cli("train", shapes, "--recipe", "demo", "--set", bad, "--out", "b")[0] == 2


def words(outputs, examples, scale=1.0, fail_after=None):
    if fail_after is not None and not fail_after.pop():
        raise KeyError
    return [scale * len(output.text.split()) / 10 for output in outputs]


def test_a_corrected_and_rescaled_reward_is_compared_with_itself(run, capsys):
    options = {"recipe": "self-critical", "start_from": run}
    options["overrides"] = SHORT | {
        "self-critical.learning_rate": 0.01,
        "self-critical.validate_every": 2,
    }
    with pytest.raises(InputError, match="run the same line again"):
        faulty = partial(words, scale=100.0, fail_after=[0] * 9 + [1] * 5)
        seqcritic.train(None, "a", reward=faulty, **options)
    (found,) = seqcritic.train(None, "a", reward=partial(words), **options).values()
    assert "scored again" in capsys.readouterr().err
    (calm,) = seqcritic.train(None, "b", reward=partial(words), **options).values()
    assert found["start"] == calm["start"]
    assert found["chosen_step"] > 0


def test_a_finished_stage_is_not_passed_off_as_another_rewards(run):
    options, scale = {"recipe": "self-critical", "start_from": run, "overrides": SHORT}, [1.0]
    for out, reward in [
        ("a", partial(words, scale=1.0)),
        ("b", lambda *given: words(*given, *scale)),
    ]:
        done = seqcritic.train(None, out, reward=reward, **options)
        assert seqcritic.train(None, out, reward=reward, **options) == done
    scale[0] = 2.0
    for out, changed in [("a", partial(words, scale=2.0)), ("b", reward)]:
        with pytest.raises(InputError, match="has changed since the self-critical stage"):
            seqcritic.train(None, out, reward=changed, **options)


def test_a_finished_stage_that_only_reports_the_reward_is_scored_again(shapes):
    sets = [*TINY, "cross-entropy.max_steps=2", "self-critical.max_steps=2"]
    options = {"recipe": "demo", "overrides": sets}
    with pytest.raises(InputError, match="KeyError"):
        seqcritic.train(shapes, "a", reward=partial(words, fail_after=[0] * 9 + [1] * 4), **options)
    before = RunFolder("a").results()["cross-entropy"]["splits"]["test"]["scores"]
    found = seqcritic.train(shapes, "a", reward=partial(words, scale=3.0), **options)
    after = found["cross-entropy"]["splits"]["test"]["scores"]
    assert after["test_lost_work:words"] == pytest.approx(3 * before["test_lost_work:words"])
    assert after["test_lost_work:words"] > 0


def test_only_our_own_outputs_are_written_over(pairs, cli):
    line = ["--source", "de", "--target", "en", "--set", "cross-entropy.max_steps=1"]
    assert cli("train", pairs, *line, *(f"--set={s}" for s in SMALL), "--out", "run")[0] == 0
    write("news.de", ["Hund"])
    for name in ("news.en", "refs.txt", "refs.jsonl"):
        Path(name).write_text("The dog.\n")
        assert cli("generate", "run", "news.de", "--out", name)[0] == 2
        assert Path(name).read_text() == "The dog.\n"
    assert cli("evaluate", "run", "--per-item", "refs.jsonl")[0] == 2
    for _ in range(2):
        assert cli("generate", "run", "news.de", "--out", "ours.en")[0] == 0
    Path("ours.en").write_text("Corrected by hand.\n")
    assert cli("generate", "run", "news.de", "--out", "ours.en")[0] == 2


def corrected(shapes, names, text):
    rows = table(
        file_name=[str(shapes.parent / name) for name in names], caption=[text] * len(names)
    )
    return write("corrected.jsonl", rows)


def test_corrected_captions_bring_their_words_and_borrow_held_out_data(run, shapes):
    old = seqcritic.load(run)
    splits = old.dataset().splits
    names = [example.id for example in [*splits["train"][:60], splits["validation"][0]]]
    sets = [
        "cross-entropy.learning_rate=0.02",
        "cross-entropy.select_by=last",
        "cross-entropy.epochs=20",
    ]
    options = {"start_from": run, "recipe": "cross-entropy", "overrides": sets}
    data = corrected(shapes, names, "a crimson lozenge")
    (result,) = seqcritic.train(data, "new", **options).values()

    new = seqcritic.load("new")
    assert new.policy.tokenizer.words == [*old.policy.tokenizer.words, "crimson", "lozenge"]
    assert new.generate(splits["train"][0].source) == ["a crimson lozenge"]
    held_out = {name: [e.id for e in own] for name, own in new.dataset().splits.items()}
    assert held_out["validation"] == [example.id for example in splits["validation"][1:]]
    assert held_out["test"] == [example.id for example in splits["test"]]
    assert len(held_out["train"]) == 61
    texts = old.generate([example.source for example in splits["validation"][1:]], max_length=4)
    before = seqcritic.score(texts, [example.references for example in splits["validation"][1:]])
    assert result["start"]["scores"] == pytest.approx(before.scores)  # New words disturb nothing.
    assert seqcritic.evaluate("new").scores == result["splits"]["test"]["scores"]
    assert seqcritic.train(data, "new", **options) == {"cross-entropy": result}
    assert seqcritic.evaluate("new", data=corrected(shapes, names[:20], "a disc")).items == 20


def test_three_corrected_captions_are_enough(run, shapes):
    names = [example.id for example in seqcritic.load(run).dataset().splits["train"][:3]]
    data = corrected(shapes, names, "a red disc")
    found = seqcritic.train(data, "new", start_from=run, recipe="cross-entropy")
    assert found["cross-entropy"]["splits"]["validation"]["items"] == 12


def test_subwords_grow_by_new_characters():
    sets = [*SMALL, "cross-entropy.max_steps=1"]
    seqcritic.train(answers(), "a", overrides=sets)
    write("b.jsonl", table(source=[f"new {n}" for n in range(90)], target=["Žofie"] * 90))
    seqcritic.train("b.jsonl", "b", start_from="a", overrides=sets)
    old, new = (seqcritic.load(run).policy.tokenizer for run in "ab")
    assert new.decode(new.encode("Žofie")) == "Žofie"
    assert new.encode("red owl") == old.encode("red owl")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGPIPE"])
def test_being_stopped_in_any_way_saves_the_step(name, run, shapes, cli):
    line = ["train", shapes, "--out", "a", "--recipe", "demo", *(f"--set={s}" for s in TINY)]
    process = subprocess.Popen(
        [sys.executable, "-m", "seqcritic", *line],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # As without nohup.
    )
    while len(RunFolder("a").log()) < 2 and process.poll() is None:
        time.sleep(0.002)
    if name == "SIGPIPE":
        process.stderr.close()
    else:
        process.send_signal(getattr(signal, name))
    assert process.wait() == 128 + getattr(signal, name)
    process.stderr.close()
    reached = steps("a")[-1]
    assert f"{reached['stage']}: resuming at step {reached['step']} " in cli(*line)[2]
    assert steps("a") == steps(run)


def test_no_decoder_sees_the_references(run):
    model, seen = seqcritic.load(run), []

    class Spy:
        def __init__(self, tokenizer):
            self.restrict = self.advance = lambda *_: None

        def start(self, batch):
            seen.extend(example.references for example in batch.examples)

    Path("utility.py").write_text(
        "import seqcritic\n"
        "def chrf(outputs, examples):\n"
        "    texts, gold = [o.text for o in outputs], [e.references for e in examples]\n"
        "    return seqcritic.score(texts, gold, 'chrf').per_item['chrf'] / 100\n"
        "calls = []\n"
        "def short(outputs, examples):\n"
        "    calls.append(1)\n"
        "    return [-len(o.text) for o in outputs]\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path])
        ours, theirs = (model.evaluate(mbr=name, samples=6) for name in ("chrf", "utility:chrf"))
        assert ours.scores == theirs.scores
        model.evaluate(mbr="utility:short", samples=6)
        assert sys.modules.pop("utility").calls == [1]  # It reads none, so once is enough.
    seqcritic.evaluate(run, constraints=[Spy])
    sets = {"self-critical.max_steps": 1}
    seqcritic.train(
        None, "a", start_from=run, recipe="self-critical", constraints=[Spy], overrides=sets
    )
    assert set(seen) == {()}
