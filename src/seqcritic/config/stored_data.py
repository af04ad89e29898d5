"""A run's held-out data, read as its recipe says, to score its stored outputs anew."""

from seqcritic.config.draft import stored_recipe
from seqcritic.data.features import FeatureCache
from seqcritic.errors import InputError
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.scoring.request import RunData

_REMEDY = "Restore it, or give the references with --refs."


def run_data(run: RunFolder, split: str) -> RunData:
    recipe = stored_recipe(run)
    examples = recipe.reader.load(DataSource.of_run(run, _REMEDY)).splits.get(split, [])
    # Photos are told apart without their encoder.
    inputs = (recipe.task.inputs if recipe.input_kind is FeatureCache else recipe.input_kind)()
    inputs.check(examples, remember=False)
    if inputs.fingerprint(examples) != run.manifest().splits[split]:
        raise InputError(f"The {split} split of {run.path} has changed since training. {_REMEDY}")
    options = recipe.general.model_dump(include={"tokenize", "image_text_model"})
    return RunData(examples, options, recipe.check_metrics)
