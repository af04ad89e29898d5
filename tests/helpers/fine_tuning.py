"""Inputs, gradients and short runs for the small pretrained models."""

import torch

import seqcritic
from seqcritic.formats.example import Example
from tiny_models import PHOTO_FAMILIES

SOURCES = ["Hund", "Hund Katze Eule Fuchs", "Bär Eule", "Katze Katze Fuchs Bär Hund Eule", "Fuchs"]

REFERENCES = ("The dog.", "The dog cat owl.", "A fox")


def sources_for(family, shapes):
    return sorted(shapes.parent.glob("images/*"))[:5] if family in PHOTO_FAMILIES else SOURCES


def examples_for(family, shapes):
    sources = enumerate(sources_for(family, shapes))
    return [Example(n, source, REFERENCES[: 1 + n % 3]) for n, source in sources]


def gradient(loss, policy):
    trained = [p for p in policy.parameters() if p.requires_grad]
    parts = torch.autograd.grad(loss, trained, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


def train(family, folder, out, shapes, pairs, objectives, sets=(), **options):
    stages = "".join(
        f'[[stage]]\nobjective = "{name}"\nmax_steps = 2\nbatch_size = 3\nlearning_rate = 0.01\n'
        for name in objectives
    )
    (recipe := out.with_suffix(".toml")).write_text(f"[decoding]\nmax_length = 8\n{stages}")
    data = {} if family in PHOTO_FAMILIES else {"source": "de", "target": "en"}
    options |= {"start_from": folder, "recipe": recipe, "overrides": sets, **data}
    return seqcritic.train(pairs if data else shapes, out, **options)
