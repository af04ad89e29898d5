"""All that decides a stage's weights and scores. Stages that agree in it are the same stage."""

import tomllib
from typing import Any

from seqcritic.runs.folder import RunFolder
from seqcritic.runs.manifest import FREE_KEYS

STAGES = "stages"


def lineages(run: RunFolder) -> dict[str, dict[str, Any]]:
    """For each stage, by --set's names: its own keys, then the earlier stages' and the run's."""
    manifest = run.manifest()
    with run.whole(run.recipe_file):
        recipe = tomllib.loads(run.recipe_file.read_text("utf-8"))
        stages = recipe.pop("stage")
    recipe.pop("metrics", None)  # A stage also scores those that other stages name.
    settings: dict[str, Any] = {}
    for name, value in recipe.items():
        settings |= _dotted(name, value) if isinstance(value, dict) else {name: value}
    settings |= {
        "from": manifest.origin and manifest.origin.weights,
        "data": manifest.splits,
        "ratings": manifest.ratings,
        "constraints": manifest.constraints,
        "revisions": [pin and pin.revision for pin in (manifest.encoder, manifest.pretrained)],
    }
    found: dict[str, dict[str, Any]] = {}
    for stage in stages:
        name = stage.pop("name")
        settings = _dotted(name, stage) | settings | {STAGES: [*found, name]}
        found[name] = {k: v for k, v in settings.items() if k.rpartition(".")[2] not in FREE_KEYS}
    return found


def _dotted(name: str, table: dict[str, Any]) -> dict[str, Any]:
    return {f"{name}.{key}": value for key, value in table.items()}
