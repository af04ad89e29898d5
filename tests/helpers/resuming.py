"""Going on from a run, and reading where it got to."""

from safetensors.torch import load_file

import seqcritic
from seqcritic.runs.folder import RunFolder


def go_on(run, out, **keys):
    overrides = {f"self-critical.{key}": value for key, value in keys.items()}
    start = f"{run}:cross-entropy"
    return seqcritic.train(None, out, recipe="self-critical", start_from=start, overrides=overrides)


def weights(run, stage="self-critical"):
    return load_file(RunFolder(run).weights_file(stage))


def steps(run):
    return [record for record in RunFolder(run).log() if "resumed_at_step" not in record]
