"""A model small enough to list every output of, and a second way to compute it."""

import itertools
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.example import Example
from seqcritic.models.transformer import TransformerCaptioner

VOCABULARY = Vocabulary(["cat", "dog", "owl"])
EOS, WORDS = VOCABULARY.eos, (4, 5, 6)


class Features:
    """An example's photo is a number, which seeds its features."""

    def __getitem__(self, examples):
        seeds = [int(example.source.name) for example in examples]
        return np.stack([np.random.default_rng(seed).normal(size=(3, 5)) for seed in seeds])


def example(photo, name=None, references=()):
    return Example(photo if name is None else name, Path(str(photo)), tuple(references))


def toy_model(seed=0, layers=2, dropout=0.0, sharpness=3.0, vocabulary=VOCABULARY):
    torch.manual_seed(seed)
    sizes = {"layers": layers, "width": 8, "heads": 2, "feedforward": 12, "dropout": dropout}
    model = TransformerCaptioner(vocabulary, Features(), (3, 5), **sizes).double()
    with torch.no_grad():
        model.output.weight *= sharpness
    return model


def all_outputs(max_length):
    """Those that end, then those that the limit cuts off."""
    ended = [(*w, EOS) for n in range(max_length) for w in itertools.product(WORDS, repeat=n)]
    return ended + list(itertools.product(WORDS, repeat=max_length))


def plain_logits(model, item, outputs):
    """[outputs, time, vocabulary], by PyTorch's own decoder layer: no cache, packing or tree."""
    features = model.collate([item]).inputs
    projected = F.gelu(model.project(F.layer_norm(features, features.shape[-1:])))
    memory = model.memory_norm(projected + model.regions).expand(len(outputs), -1, -1)
    fed = [torch.tensor([VOCABULARY.bos, *output[:-1]]) for output in outputs]
    fed = nn.utils.rnn.pad_sequence(fed, batch_first=True)
    x = model.embedding(fed) * 8**0.5 + model.positions[: fed.size(1)]
    causal = nn.Transformer.generate_square_subsequent_mask(fed.size(1), dtype=x.dtype)
    theirs = nn.TransformerDecoderLayer(8, 2, 12, 0.0, batch_first=True, norm_first=True)
    for layer in model.layers:
        parts = {
            "self_attn.in_proj_": [layer.self_in],
            "self_attn.out_proj.": [layer.self_out],
            "multihead_attn.in_proj_": [layer.cross_query, layer.cross_in],
            "multihead_attn.out_proj.": [layer.cross_out],
            "linear1.": [layer.feed_in],
            "linear2.": [layer.feed_out],
            "norm1.": [layer.self_norm],
            "norm2.": [layer.cross_norm],
            "norm3.": [layer.feed_norm],
        }
        weights = {
            prefix + kind: torch.cat([getattr(module, kind) for module in modules])
            for prefix, modules in parts.items()
            for kind in ("weight", "bias")
        }
        x = torch.func.functional_call(theirs, weights, (x, memory, causal), strict=True)
    return model.output(model.norm(x))


def plain_steps(model, item, outputs, temperature=1.0):
    """Log-probabilities of every next token, [outputs, time, vocabulary]."""
    logits = plain_logits(model, item, outputs) / temperature
    return logits.index_fill(2, torch.tensor(VOCABULARY.banned), -torch.inf).log_softmax(2)


def plain_log_probs(model, item, outputs, temperature=1.0):
    steps = plain_steps(model, item, outputs, temperature)
    return torch.stack([steps[i, range(len(y)), list(y)].sum() for i, y in enumerate(outputs)])


def gradient(loss, model):
    parts = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])
