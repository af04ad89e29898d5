"""The metrics that need nothing but references."""

from seqcritic.metrics.registry import METRICS

WORD_METRICS = [
    name
    for name, spec in METRICS.items()
    if spec.path.startswith("seqcritic.metrics.")
    and spec.outputs == "text"
    and not any(parameter.is_required for parameter in spec.parameters)
]
