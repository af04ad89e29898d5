"""Filling in the report's template."""

import base64
import hashlib
import time
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from seqcritic.errors import InputError
from seqcritic.reports import grids, wording
from seqcritic.reports.advice import warnings_of
from seqcritic.reports.charts import charts, mix_name
from seqcritic.reports.differences import differences, swept
from seqcritic.reports.findings import rating_notes
from seqcritic.reports.gains import Gain
from seqcritic.reports.inputs import Inputs
from seqcritic.reports.shown import Entry, Scored, ShownStage, entries_of
from seqcritic.reports.table import table_of
from seqcritic.reports.table_formats import blocks
from seqcritic.reports.table_rows import chosen_runs
from seqcritic.runs.status import BEAT_SECONDS, SILENT_SECONDS
from seqcritic.runs.sweep import find_sweep
from seqcritic.scoring.stored import unlike_notes

FEW_RUNS = 3  # More than these are compared in a table, and not in words.


def render(typed: Sequence[str | Path]) -> str:
    """Each is RUN, SWEEP, or either with :STAGE."""
    choices = chosen_runs(typed)
    entries = entries_of([choice for choice in choices if choice[0].is_started])
    waiting = sum(not run.is_started for run, _ in choices)
    if not entries:
        raise InputError(f"No run of {typed[0]} has started. Run its train line again.")
    sweep, first = find_sweep(typed[0])[0], entries[0].run
    shown_runs = list(dict.fromkeys(entry.run for entry in entries))
    has_seeds = len({run.recipe["seed"] for run in shown_runs}) > 1
    is_many = len(entries) > FEW_RUNS
    has_table = bool(sweep) or has_seeds or is_many

    stages = _distinct_stages(entries)
    finished = [stage for stage in stages if stage.result]
    gains = [Gain(s.before, s.trained, s.goal) for s in finished if s.before]
    gains = [gain for gain in gains if gain.headline]
    contrasts = [] if has_table else _against_first(entries)
    rows = _rows(stages)
    leading = list(filter(None, (entry.final for entry in entries))) if is_many else rows
    title = " and ".join(entry.name for entry in entries)
    if is_many:
        title = f"{entries[0].name} and {len(entries) - 1} more"
    differing = None
    if sweep and len(typed) == 1:
        title, differing = sweep.path.resolve().name, swept(sweep)
    elif len(entries) > 1:
        differing = differences(entries)
    training = [s for s in stages if s.run.unfinished[:1] == [s.name]]

    template = _templates().get_template("report.html")
    return template.render(
        title=title,
        runs=shown_runs,
        is_many=is_many,
        training=training,
        waiting=waiting,
        is_own=len(typed) == 1,
        script=_script() if training or waiting else None,
        now=time.strftime("%Y-%m-%d %H:%M:%S %Z"),
        differences=differing,
        same_data=all(run.shares(first, s) for run in shown_runs for s in ("validation", "test")),
        table=table_of(typed) if has_table else None,
        contrasts=contrasts,
        gains=gains,
        explored=[] if has_table else contrasts or gains,
        warnings=warnings_of(stages),
        stages=stages,
        finished=finished,
        rows=rows,
        leading=[row for row in leading if row.run.shares(first, "validation")],
        charts=charts(stages, by_stage=len(shown_runs) == 1),
        gallery=first.folder.gallery() if first.folder.gallery_file.exists() else [],
    )


def _distinct_stages(entries: Sequence[Entry]) -> list[ShownStage]:
    """An early stage that runs have in common is shown once."""
    stages: list[ShownStage] = []
    for entry in entries:
        for stage in entry.stages:
            is_early = bool(stage.result) and stage is not entry.stages[-1]
            if not any(s is stage or (is_early and s.result == stage.result) for s in stages):
                stages.append(stage)
    return stages


def _rows(stages: Sequence[ShownStage]) -> list[Scored]:
    """Every set of weights that has scores, unless it only repeats another as a stage's start."""
    rows: list[Scored] = []
    for stage in stages:
        if stage.before and not any(row.splits == stage.before.splits for row in rows):
            rows.append(stage.before)
        if stage.result:
            rows += [stage.chosen, stage.trained]
    return list(dict.fromkeys(rows))


def _against_first(entries: Sequence[Entry]) -> list[Gain]:
    """On the first one's goal, or failing that on their own."""
    first, *others = entries
    found = []
    for entry in others:
        if first.final and entry.final:
            goals = [s.goal for each in (first, entry) for s in each.stages[::-1] if s.result]
            gains = (Gain(first.final, entry.final, goal, is_stage=False) for goal in goals)
            found += [gain for gain in gains if gain.split and gain.headline][:1]
    return found


@cache
def _script() -> dict[str, str]:
    """The page's policy lets this one script run, by its digest."""
    text = (files("seqcritic.reports") / "templates/live.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return {"text": Markup(text), "digest": digest}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("seqcritic.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "breakable": wording.breakable,
        "direction": wording.direction,
        "duration": wording.duration,
        "signed": wording.signed,
        "thousands": "{:,}".format,
        "score": "{:.1f}".format,
    }
    templates.globals |= {
        "grids": grids,
        "blocks": blocks,
        "inputs_of": Inputs,
        "mix_name": mix_name,
        "rating_notes": rating_notes,
        "unlike_notes": unlike_notes,
        "refresh_seconds": BEAT_SECONDS,
        "silent_seconds": SILENT_SECONDS,
    }
    return templates
