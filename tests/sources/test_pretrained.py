"""Hugging Face models as policies, against transformers' own forward pass and generate."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file

import seqcritic
from fine_tuning import SOURCES, examples_for, gradient, sources_for, train
from reading import STAGES
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.objectives.base import Progress
from seqcritic.objectives.cross_entropy import CrossEntropy
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.runs.tensors import save_tensors
from seqcritic.search.sampling import sample
from tiny_models import BERT, FAMILIES, PHOTO_FAMILIES, plain_generate, tokenizer


def policy_of(folder, **keys):
    torch.manual_seed(0)
    policy = seqcritic.pretrained(folder, "cpu", **keys)
    for name, weight in policy.named_parameters():
        if "lora_B" in name:  # They start at 0, where half the gradients would vanish.
            weight.data.normal_(std=0.1)
    return policy


@pytest.mark.parametrize("lora", [0, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_gradients_equal_those_of_the_models_own_forward_pass(
    family, lora, pretrained, shapes, monkeypatch
):
    monkeypatch.setattr("seqcritic.models.pretrained.encoder_decoder.FEWEST_ROWS", 3)
    policy, examples = policy_of(pretrained(family), lora=lora), examples_for(family, shapes)
    seqcritic.check_policy(policy, examples)
    seqcritic.check_policy(policy, examples, policy.plain_logits)
    batch, banned = policy.collate(examples), torch.tensor(policy.tokenizer.banned)

    def reward(outputs, _):
        return [len(output.text) / 10 + output.ended for output in outputs]

    drawn = sample(policy, batch, 6, samples=3, seed=[1]).sequences
    log_probs, rewards = [], []
    for input_index, ids in zip(drawn.batch_index.tolist(), drawn.tolist(), strict=True):
        logits = policy.plain_logits(examples[input_index], ids).index_fill(1, banned, -torch.inf)
        log_probs.append(logits.log_softmax(1)[range(len(ids)), ids].sum())
        rewards.append(len(policy.tokenizer.decode(ids)) / 10 + (ids[-1] in policy.tokenizer.ends))
    rewards = torch.tensor(rewards).view(-1, 3)
    advantages = (rewards - rewards.mean(1, keepdim=True)).flatten() * 3 / 2
    expected = gradient(-(advantages * torch.stack(log_probs)).sum() / 3, policy)

    recomputing = policy_of(pretrained(family), lora=lora, gradient_checkpointing=True)
    for own in (policy, recomputing):
        (chunk,) = SelfCritical(reward, 6, samples=3)(own, batch, Progress(seed=(1,)))
        assert (gradient(chunk.loss, own) - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("family", ["t5", "gpt2", "idefics3"])
def test_recomputing_saves_memory_and_draws_the_same_dropout(family, pretrained, shapes):
    found = []
    for recomputed in (False, True):
        policy, saved = policy_of(pretrained(family), gradient_checkpointing=recomputed), []
        batch = policy.collate(examples_for(family, shapes))
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor, saved=saved: saved.append(tensor.numel()) or tensor, lambda t: t
        ):
            (chunk,) = CrossEntropy()(policy, batch, Progress())
        found.append((sum(saved), gradient(chunk.loss, policy)))
    assert found[1][0] < 0.6 * found[0][0]
    torch.testing.assert_close(found[0][1], found[1][1])


@pytest.mark.parametrize("family", FAMILIES)
def test_every_objective_trains_and_the_export_decodes_as_we_do(
    family, pretrained, shapes, pairs, tmp_path
):
    lora, folder = 2 * (FAMILIES.index(family) % 2 == 0), tmp_path / "model"
    shutil.copytree(pretrained(family), folder)
    sets = {"model.lora": lora, "self-critical.kl": 0.1, "score_test": False}
    prompt = "{source} =" if family not in PHOTO_FAMILIES else "Say {what}."
    sets |= {} if family in ("vit-gpt2", "blip") else {"model.prompt": prompt}
    results = train(family, folder, tmp_path / "a", shapes, pairs, STAGES, sets)
    assert list(results) == list(STAGES)

    shutil.rmtree(folder)  # The run must stand alone, wherever it is.
    run, sources = (tmp_path / "a").rename(tmp_path / "moved"), sources_for(family, shapes)
    model = seqcritic.load(run, "mixer")
    file = run / "stages/mixer/weights.safetensors"
    assert all("lora" in name for name in load_file(file) if name != "_scoring") == bool(lora)
    for name, weight in model.policy.state_dict().items():  # Whichever step the stage kept.
        if "lora_B" in name:
            weight.normal_(std=0.1)
    save_tensors(file, model.policy.state_dict())

    for number, search in enumerate([{"beam": 1}, {"beam": 3, "length_penalty": 0.0}]):
        search |= {"min_length": 1 - number}
        out = seqcritic.export(run, tmp_path / f"out{number}", "mixer", **search)
        ours = model.generate(sources, **search)
        assert ours == plain_generate(out, sources, prompt)
        assert any(ours) or number
        assert not any("lora" in name for name in load_file(out / "model.safetensors"))
    metric = "chrf" if family not in PHOTO_FAMILIES else "cider-d"
    for search in [{"beam": 4, "groups": 2}, {"mbr": metric, "samples": 3}, {"no_repeat": 2}]:
        assert len(model.generate(sources[:2], **search)) == 2
    both = seqcritic.load(run, "mixer", ensemble=[f"{run}:mixer"])
    assert both.generate(sources) == model.generate(sources)


@pytest.mark.parametrize("family", ["t5", "llama"])
def test_ratings_and_a_second_run_work_on_a_pretrained_model(family, pretrained, pairs, tmp_path):
    rows = [
        {"source": f"Hund {n}", "output": text, "rating": rating}
        for n in range(20)
        for text, rating in [("The dog.", 1), ("The cat.", 0)]
    ]
    (ratings := tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, rows)))
    sets = ["model.lora=2", "ratings-off-policy.learning_rate=0.02", "ratings-off-policy.epochs=4"]
    found = seqcritic.train(
        None, tmp_path / "a", start_from=pretrained(family), ratings=ratings, overrides=sets
    )["ratings-off-policy"]
    assert found["splits"]["validation"]["scores"]["rating"] > 55
    options = {"start_from": tmp_path / "a", "ratings": ratings, "recipe": "ratings-on-policy"}
    found = seqcritic.train(None, tmp_path / "b", **options)["ratings-on-policy"]
    assert found["estimator"]["pearson"] > 0.9
    with pytest.raises(InputError, match=r"model\.lora is 4, but"):
        seqcritic.train(None, tmp_path / "c", **options, overrides=["model.lora=4"])


def test_ends_forced_starts_and_special_text(pretrained):
    chat, bart, plain, gpt2 = (
        policy_of(pretrained(name)).tokenizer for name in ("llama", "bart", "bart-unforced", "gpt2")
    )
    assert list(chat.ends) == [3, 1]  # The template's own comes first.
    assert chat.prompt("Hund") == "<turn>user\nHund<end>\n<turn>assistant\n"
    assert chat.decode(chat.encode("a <end> b </s>")) == "a <end> b </s>"
    assert (bart.start, plain.start) == ([1, 2], [1])
    assert plain.encode("dog") == [2, *bart.encode("dog")]
    assert 2 in bart.banned
    assert 2 not in plain.banned
    assert 1 not in gpt2.banned
    whole = gpt2.tokenizer("Hund dog</s>")["input_ids"]
    assert gpt2.encode_source("Hund") + gpt2.encode("dog") == whole
    short = policy_of(pretrained("gpt2"), max_input=2, prompt="{source} =").tokenizer
    assert short.encode_source("The dog cat owl") == gpt2.encode_source("The dog =")


def test_an_output_can_end_by_either_token(pretrained):
    policy = policy_of(pretrained("llama"))
    batch = policy.collate([Example(n, text) for n, text in enumerate(SOURCES)])
    rows = sample(policy, batch, 30, samples=40, seed=[0]).sequences.tolist()
    assert {1, 3} <= {row[-1] for row in rows}
    assert not {1, 3} & {token for row in rows for token in row[:-1]}


def test_what_cannot_work_is_refused(pretrained, shapes, pairs, run, tmp_path):
    def refused(message, family="gpt2", sets=(), folder=None):
        out = tmp_path / f"r{len(list(tmp_path.iterdir()))}"
        with pytest.raises(InputError, match=message):
            train(family, folder or pretrained(family), out, shapes, pairs, ["cross-entropy"], sets)

    refused("must hold {source}", sets=["model.prompt=Translate"])
    refused("has none", sets=["model.chat=true"])
    refused("prompt has no effect", "blip", ["model.prompt=a photo of"])
    refused("unknown key 'layers'", sets=["model.layers=2"])
    refused(r"dev\.de:1: an input of \d+ tokens .* limit of 96", sets=["decoding.max_length=200"])
    refused("is not a run", folder=tmp_path / "missing")
    refused("for the text task, and this is parsing", sets=["task=parsing"])

    shutil.copytree(pretrained("gpt2"), remote := tmp_path / "remote")
    (remote / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (remote / "config.json").write_text(json.dumps(config))
    refused("never run", folder=remote)
    assert not (tmp_path / "ran").exists()

    # It divides its logits after the output layer.
    own, scaled = tokenizer(), tmp_path / "scaled"
    config = transformers.GraniteConfig(vocab_size=len(own), logits_scaling=4.0, **BERT)
    for part in (own, transformers.GraniteForCausalLM(config)):
        part.save_pretrained(scaled)
    refused("differ from the model's own", folder=scaled)

    with pytest.raises(InputError, match="built-in model"):
        seqcritic.export(run, tmp_path / "out")
    train("gpt2", pretrained("gpt2"), tmp_path / "b", shapes, pairs, ["beam-optimization"])
    results = json.loads((tmp_path / "b/results.json").read_text())
    results["stages"]["beam-optimization"]["scoring"] = "sum"  # Whichever step the stage kept.
    (tmp_path / "b/results.json").write_text(json.dumps(results))
    with pytest.raises(InputError, match="would read them as probabilities"):
        seqcritic.export(tmp_path / "b", tmp_path / "out")
    assert not (tmp_path / "out").exists()
