"""A model small enough to list every output of, and a second way to compute it."""

import itertools
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.example import Example
from seqcritic.models.encoders import FeatureEncoder, LstmEncoder, TransformerEncoder
from seqcritic.models.layers import sinusoids
from seqcritic.models.lstm import Lstm
from seqcritic.models.transformer import Transformer

VOCABULARY = Vocabulary(["cat", "dog", "owl"])
EOS, WORDS = VOCABULARY.eos, (4, 5, 6)
KINDS = ["transformer", "lstm", "text transformer", "text lstm"]


class Features:
    """An example's photo is a number, which seeds its features."""

    def __getitem__(self, examples):
        seeds = [int(example.source.name) for example in examples]
        return np.stack([np.random.default_rng(seed).normal(size=(3, 5)) for seed in seeds])


def example(photo, name=None, references=()):
    return Example(photo if name is None else name, Path(str(photo)), tuple(references))


def example_for(kind, number, references=()):
    """Texts differ in length, so that a batch of them has padding."""
    if "text" not in kind:
        return example(number, references=references)
    words = np.random.default_rng(number).choice(VOCABULARY.words, 1 + 4 * number % 11)
    return Example(number, " ".join(words), tuple(references))


def toy_model(seed=0, layers=2, dropout=0.0, sharpness=3.0, vocabulary=VOCABULARY, kind=KINDS[0]):
    torch.manual_seed(seed)
    if "text" not in kind:
        reader = FeatureEncoder(Features(), (3, 5), 8)
    elif "lstm" in kind:
        reader = LstmEncoder(vocabulary, layers, 8)
    else:
        reader = TransformerEncoder(vocabulary, layers, 8, 2, 12)
    sizes = {"layers": layers, "width": 8, "heads": 2, "dropout": dropout}
    if "lstm" in kind:
        model = Lstm(vocabulary, reader, **sizes).double()
    else:
        model = Transformer(vocabulary, reader, feedforward=12, **sizes).double()
    with torch.no_grad():
        (model.norm if "text" in kind else model.output).weight *= sharpness
    return model


def all_outputs(max_length):
    """Those that end, then those that the limit cuts off."""
    ended = [(*w, EOS) for n in range(max_length) for w in itertools.product(WORDS, repeat=n)]
    return ended + list(itertools.product(WORDS, repeat=max_length))


def plain_logits(model, item, outputs):
    """[outputs, time, vocabulary], by PyTorch's own layers: no cache, packing or tree."""
    memory = plain_memory(model, item).expand(len(outputs), -1, -1)
    fed = [torch.tensor([VOCABULARY.bos, *output[:-1]]) for output in outputs]
    x = model.embedding(nn.utils.rnn.pad_sequence(fed, batch_first=True)) * 8**0.5
    x = (plain_lstm if isinstance(model, Lstm) else plain_transformer)(model, x, memory)
    table = model.embedding if model.output.weight is None else model.output
    return model.norm(x) @ table.weight.T + model.output.bias


def plain_memory(model, item):
    reader, inputs = model.reader, model.collate([item]).inputs
    if isinstance(reader, FeatureEncoder):
        projected = F.gelu(reader.project(F.layer_norm(inputs, inputs.shape[-1:])))
        return reader.norm(projected + reader.regions)
    x = model.embedding(inputs) * 8**0.5
    if isinstance(reader, LstmEncoder):
        for onward, back in zip(reader.forwards, reader.backwards, strict=True):
            x = x + torch.cat([recur(onward, x), recur(back, x.flip(1)).flip(1)], 2)
    else:
        x = x + sinusoids(x.size(1), 8)
        theirs = nn.TransformerEncoderLayer(8, 2, 12, 0.0, batch_first=True, norm_first=True)
        for layer in reader.layers:
            x = borrow(theirs, {**own_parts(layer), "norm2.": [layer.feed_norm]}, x)
    return reader.norm(x)


def plain_transformer(model, x, memory):
    x = x + model.positions[: x.size(1)]
    causal = nn.Transformer.generate_square_subsequent_mask(x.size(1), dtype=x.dtype)
    theirs = nn.TransformerDecoderLayer(8, 2, 12, 0.0, batch_first=True, norm_first=True)
    for layer in model.layers:
        parts = {
            **own_parts(layer),
            "multihead_attn.in_proj_": [layer.cross_query, layer.cross_in],
            "multihead_attn.out_proj.": [layer.cross_out],
            "norm2.": [layer.cross_norm],
            "norm3.": [layer.feed_norm],
        }
        x = borrow(theirs, parts, x, memory, causal)
    return x


def plain_lstm(model, x, memory):
    starts = model.begin(memory.mean(1)).tanh().chunk(len(model.layers), 1)
    known = torch.cat([x, recur(model.layers[0], x, starts[0])], 2)
    parts = model.query(known), *model.keys_values(memory).chunk(2, 2)
    found = F.scaled_dot_product_attention(*(p.unflatten(2, (2, 4)).transpose(1, 2) for p in parts))
    x = model.combine(torch.cat([known, found.transpose(1, 2).flatten(2)], 2)).tanh()
    for layer, start in zip(model.layers[1:], starts[1:], strict=True):
        x = x + recur(layer, x, start)
    return x


def recur(ours, x, start=None):
    def reordered(gates):  # PyTorch has the output gate last.
        return gates.unflatten(0, (4, -1))[[0, 1, 3, 2]].flatten(0, 1)

    weights = {
        "weight_ih_l0": reordered(ours.of_input.weight),
        "weight_hh_l0": reordered(ours.of_state.weight),
        "bias_ih_l0": reordered(ours.of_input.bias),
        "bias_hh_l0": torch.zeros_like(ours.of_input.bias),
    }
    with torch.random.fork_rng():
        theirs = nn.LSTM(8, ours.width, batch_first=True)
    state = None if start is None else start[None].chunk(2, 2)
    return torch.func.functional_call(theirs, weights, (x, state), strict=True)[0]


def own_parts(layer):
    return {
        "self_attn.in_proj_": [layer.self_in],
        "self_attn.out_proj.": [layer.self_out],
        "linear1.": [layer.feed_in],
        "linear2.": [layer.feed_out],
        "norm1.": [layer.self_norm],
    }


def borrow(theirs, parts, *arguments):
    weights = {
        prefix + kind: torch.cat([getattr(module, kind) for module in modules])
        for prefix, modules in parts.items()
        for kind in ("weight", "bias")
    }
    return torch.func.functional_call(theirs, weights, arguments, strict=True)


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
