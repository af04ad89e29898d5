"""Which source a recipe's [model] keys speak of."""

from collections.abc import Mapping
from typing import Any

from seqcritic.plugins import is_plugin
from seqcritic.sources.base import ModelSource
from seqcritic.sources.built_in import BuiltIn
from seqcritic.sources.custom import Custom
from seqcritic.sources.pretrained import Pretrained


def source_for(keys: Mapping[str, Any]) -> type[ModelSource]:
    if is_plugin(keys.get("kind")):
        return Custom
    return Pretrained if "name" in keys else BuiltIn
