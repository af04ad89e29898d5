"""Decoding beside transformers.generate: pretrained.py FLICKR8K MODEL... [--inputs 1 32]"""

import argparse
from pathlib import Path

import torch
import transformers
from timing import machine, median_seconds, row

from seqcritic.api.export import generation_config
from seqcritic.formats.dataset import load_dataset
from seqcritic.formats.example import Example
from seqcritic.formats.photos import open_photo
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.models.pretrained.loading import LOADERS, load_pretrained
from seqcritic.models.pretrained.settings import Family, PretrainedModel
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.search.decoding import Decoding
from seqcritic.search.outputs import decode

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("models", nargs="+")
parser.add_argument("--inputs", type=int, nargs="+", default=[1, 32])
parser.add_argument("--rounds", type=int, default=1)
options = parser.parse_args()
test = load_dataset(options.data).splits["test"]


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


def compare(name):
    hub = HubModel(name, text=True)
    family = Family.of(hub)
    prompts = {Family.ENCODER_DECODER: "translate English to German: {source}"}
    own = HubTokenizer(hub, PretrainedModel(name=name, prompt=prompts.get(family)))
    policy = load_pretrained(own, Hardware.choose("cpu", "fp32"))
    model = getattr(transformers, LOADERS[family]).from_pretrained(hub.folder, dtype=torch.float32)
    texts = [Example(e.id, e.references[0]) for e in test]
    for count in options.inputs:
        examples = (test if own.processor else texts)[:count]
        for search in ({"beam_size": 1}, {"beam_size": 4, "length_penalty": 0.0}):
            decoding, found = Decoding(**search, max_length=24, min_length=0), {}
            model.generation_config = config = generation_config(decoding, own)
            sides = {
                "ours": lambda _, e=examples, d=decoding, f=found: f.update(
                    ours=[best.text for (best,) in decode(policy, e, d)]
                ),
                "peer": lambda _, e=examples, c=config, f=found: f.update(
                    peer=plain(model, own, e, c)
                ),
            }
            ours, peer = median_seconds(sides, options.rounds, warm_up=count == 1).values()
            same = sum(map(str.__eq__, *found.values()))
            times = f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f}×"
            row(name, count, decoding.beam_size, f"{same} the same", *times)


print(machine())
for name in options.models:
    compare(name)
