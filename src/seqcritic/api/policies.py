"""`pretrained`: a Hugging Face model as a policy, for a training loop of your own."""

from pathlib import Path
from typing import Any

from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.models.pretrained.base import Pretrained
from seqcritic.models.pretrained.loading import load_pretrained
from seqcritic.models.pretrained.settings import PretrainedModel
from seqcritic.models.pretrained.tokenizer import HubTokenizer


def pretrained(name: str | Path, device: str = "auto", **keys: Any) -> Pretrained:
    """`keys` are those of a recipe's [model]."""
    settings = PretrainedModel.checked({"name": str(name), **keys})
    tokenizer = HubTokenizer(HubModel(settings.name, text=True), settings)
    tokenizer.check_languages()
    return load_pretrained(tokenizer, Hardware.choose(device))
