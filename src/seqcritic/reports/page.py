"""Filling in the report's template."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from seqcritic.formats.example import Id
from seqcritic.io.text import TextFile
from seqcritic.metrics.text_measures import MEASURES, shown
from seqcritic.reports.charts import Curve, charts, colour
from seqcritic.reports.findings import findings, rating_notes
from seqcritic.runs.folder import LAST, RunFolder


@dataclass(frozen=True)
class ShownStage:
    name: str
    label: str
    keeps_last: bool  # Whether its last weights are stored beside the chosen ones.
    result: dict[str, Any]  # Empty until it finishes.
    outputs: dict[Id, str]
    curve: Curve


def render(runs: Sequence[RunFolder]) -> str:
    manifests = [run.manifest() for run in runs]
    recipes = [TextFile(run.recipe_file).text for run in runs]
    names = [run.path.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = [str(run.path) for run in runs]
    held_out = [{**manifest.splits, "train": None} for manifest in manifests]

    stages: list[ShownStage] = []
    for run, name, recipe, splits in zip(runs, names, recipes, held_out, strict=True):
        results, log, offset = run.results(), run.log(), 0
        # Under other data, the same id may be another input.
        same_inputs = splits["validation"] == held_out[0]["validation"]
        for stage in (table["name"] for table in tomllib.loads(recipe)["stage"]):
            result = results.get(stage, {})
            records = [record for record in log if record["stage"] == stage and "loss" in record]
            label = f"{name}: {stage}" if len(runs) > 1 else stage
            outputs = run.outputs(stage) if result and same_inputs else {}
            curve = Curve(colour(len(stages)), offset, records, result)
            stages.append(
                ShownStage(
                    stage, label, run.weights_file(stage + LAST).exists(), result, outputs, curve
                )
            )
            offset += len(records) if len(runs) == 1 else 0  # To compare, all start together.

    scored = [stage.result["splits"]["validation"]["scores"] for stage in stages if stage.result]
    templates = Environment(
        loader=PackageLoader("seqcritic.reports"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html").render(
        title=" and ".join(names),
        runs=list(zip(names, manifests, recipes, strict=True)),
        same_data=all(splits == held_out[0] for splits in held_out),
        stages=stages,
        metrics=list(dict.fromkeys(name for scores in scored for name in scores)),
        measures=MEASURES,
        charts=list(charts([stage.curve for stage in stages])),
        gallery=runs[0].gallery(),
        findings=findings,
        rating_notes=rating_notes,
        shown=shown,
    )
