"""Pretrained models: decoding beside transformers.generate, and a step beside TRL's RLOO."""

from importlib.util import find_spec
from pathlib import Path

import torch
import transformers

import seqcritic
from benchmarks.timing import command, compare
from seqcritic.formats.dataset import read_dataset
from seqcritic.formats.example import Example
from seqcritic.io.images import open_photo
from seqcritic.models.hub import HubModel
from seqcritic.models.pretrained.loading import LOADERS
from seqcritic.models.pretrained.settings import Family
from seqcritic.search.decoding import Decoding
from seqcritic.search.outputs import decode
from seqcritic.sources.export import generation_config


def plain(model, own, examples, config):
    """One batch, padded as the family needs."""
    causal, tokenizer = own.family.is_causal, own.tokenizer
    tokenizer.padding_side = "left" if causal else "right"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    padded = {"padding": True, "return_tensors": "pt", "add_special_tokens": not own.settings.chat}
    if own.processor is None:
        inputs = tokenizer([own.prompt(example.source) for example in examples], **padded)
    elif causal:
        photos = [[open_photo(example.source)] for example in examples]
        inputs = own.processor(text=[own.prompt("")] * len(photos), images=photos, **padded)
    else:
        inputs = own.processor([open_photo(e.source) for e in examples], return_tensors="pt")
    ids = model.generate(**inputs, generation_config=config)
    ids = ids[:, inputs["input_ids"].size(1) :] if causal else ids
    return [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]


def _decoding(name, test):
    hub = HubModel(name, text=True)
    family = Family.of(hub)
    prompts = {Family.ENCODER_DECODER: "translate English to German: {source}"}
    policy = seqcritic.pretrained(name, "cpu", prompt=prompts.get(family))
    own = policy.tokenizer
    model = getattr(transformers, LOADERS[family]).from_pretrained(hub.folder, dtype=torch.float32)
    texts = [Example(e.id, e.references[0]) for e in test]
    for count in (1, 4 if own.processor else 32):
        for beam in (1, 4):
            search = {"length_penalty": 0.0} if beam > 1 else {}
            settings = Decoding(beam_size=beam, max_length=24, min_length=0, **search)
            _searches(name, policy, model, (test if own.processor else texts)[:count], settings)


def _searches(name, policy, model, examples, settings):
    model.generation_config = config = generation_config(settings, policy.tokenizer)
    found = {}

    def ours(_):
        found["ours"] = [best.text for (best,) in decode(policy, examples, settings)]

    def theirs(_):
        assert plain(model, policy.tokenizer, examples, config) == found["ours"]

    sides = {"ours": ours, "generate, with the same texts": theirs}
    feature = f"{Path(name).name}, beam {settings.beam_size}"
    compare(
        feature,
        f"{len(examples)} input(s)",
        sides,
        warm_up=len(examples) == 1 and settings.beam_size == 1,
    )


def decoding(options):
    test = read_dataset(options.flickr8k).split().splits["test"]
    for name in options.models:
        _decoding(name, test)


def steps(options):
    def side(*arguments):
        def run(_):
            found = command(
                [options.flickr8k, *arguments], program=[Path(__file__).with_name("rloo.py")]
            )
            seconds, tokens = map(float, found.printed.split()[-2:])
            return found._replace(seconds=seconds, mark=f"{tokens:.1f} tokens a sample, ")

        return run

    for keys in (["bf16"], ["bf16", "recompute"], ["fp32"]):
        sides = {"ours": side("ours", *keys)} | (
            {"TRL": side("trl", *keys)} if find_spec("trl") else {}
        )
        compare(f"SmolLM2-135M, a leave-one-out step, {' and '.join(keys)}", "8 × 4", sides)
