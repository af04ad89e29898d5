"""What differs between the runs on a page."""

from collections.abc import Sequence
from typing import Any

from seqcritic.reports.grids import Cell, Grid, grid
from seqcritic.reports.shown import Entry
from seqcritic.runs.sweep import SweepFolder, spelled
from seqcritic.runs.sweep_lineage import lineages

_FINAL = "last stage"  # No stage has a space in its name.


def differences(entries: Sequence[Entry]) -> Grid:
    """By the names that --set gives them. Empty if nothing does."""
    alike = len({entry.stages[-1].name for entry in entries}) == 1
    settings = [_settings(entry, alike) for entry in entries]
    keys = dict.fromkeys(key for each in settings for key in each)
    values = {key: [_value(each, key) for each in settings] for key in keys}
    differing = [key for key in keys if len(set(values[key]) - {""}) > 1]
    if not differing:
        return []
    systems = [
        (Cell(entry.name), {key: Cell(values[key][n]) for key in differing})
        for n, entry in enumerate(entries)
    ]
    return grid(systems, across=2)


def swept(sweep: SweepFolder) -> Grid:
    """Nothing else can differ within a sweep."""
    variants, rows = sweep.variants(), [[Cell(""), Cell("values")]]
    for key in variants[0].values:
        values = dict.fromkeys(spelled(variant.values[key]) for variant in variants)
        rows.append([Cell(key), Cell(", ".join(values))])
    if any(variant.is_control for variant in variants):
        rows.append([Cell("control"), Cell("cross-entropy for the same steps")])
    return rows


def _settings(entry: Entry, same_final: bool) -> dict[str, Any]:
    """Last stages with other names are still set side by side."""
    manifest, final = entry.run.manifest, entry.stages[-1].name
    settings = dict(lineages(entry.run.folder)[final])
    if not same_final:
        for key in [key for key in settings if key.startswith(f"{final}.")]:
            settings[_FINAL + key.removeprefix(final)] = settings.pop(key)
    if origin := manifest.origin:
        settings["from"] = f"{origin.run}:{origin.stage} ({origin.weights[:6]})"
    # Where the data lies may differ while it is the same, so a digest stands for it.
    settings |= {f"{split} data": digest[:6] for split, digest in settings.pop("data").items()}
    settings["ratings"] = manifest.ratings and manifest.ratings[:6]
    settings["revisions"] = [revision[:8] for revision in settings["revisions"] if revision]
    return settings | {"seqcritic": manifest.version}


def _value(settings: dict[str, Any], key: str) -> str:
    """Empty for a key of a stage that this run does not have."""
    table, dot, _ = key.partition(".")
    if dot and not any(other.startswith(table + dot) for other in settings):
        return ""
    if (value := settings.get(key)) is None or value == []:
        return "not set"
    return ", ".join(map(spelled, value)) if isinstance(value, list) else spelled(value)
