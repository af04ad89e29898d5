"""The page's tables. Each has its longer side down, so that it fits a narrow screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from seqcritic.metrics.selection import sign_of
from seqcritic.metrics.text_measures import MEASURES, shown
from seqcritic.reports.shown import Scored, ShownStage


@dataclass(frozen=True)
class Cell:
    text: str
    style: int | None = None  # Of the stage that it names.
    is_chosen: bool = False


Grid = list[list[Cell]]  # The first row and the first column are headings.


def grid(systems: Sequence[tuple[Cell, Mapping[str, Cell]]], across: int = 3) -> Grid:
    """Each system's heading, and its cells by theirs. So many always stand `across`."""
    names = list(dict.fromkeys(name for _, cells in systems for name in cells))
    rows = [[Cell(""), *map(Cell, names)]]
    rows += [[head, *(cells.get(name, Cell("")) for name in names)] for head, cells in systems]
    if len(systems) > max(len(names), across):
        return rows
    return list(map(list, zip(*rows, strict=True)))


def metric_title(name: str) -> str:
    return name if sign_of(name) > 0 else f"{name} ↓"


def score_grid(rows: Sequence[Scored], split: str, stages: Sequence[ShownStage]) -> Grid:
    chosen_by = {stage.chosen: stage.chosen_by for stage in stages if stage.result}
    systems = []
    for row in rows:
        cells = {
            metric_title(name): Cell(
                "n/a" if score is None else shown(float(score)),
                is_chosen=name in chosen_by.get(row, ()),
            )
            for name, score in row.splits[split]["scores"].items()
        }
        systems.append((Cell(row.label, row.style), cells))
    return grid(systems)


def step_grid(stages: Sequence[ShownStage]) -> Grid:
    systems = []
    for stage in stages:
        cells = {
            "chosen step": Cell(f"{stage.chosen_step:,} of {stage.result['steps']:,}"),
            "minutes": Cell(shown(stage.result["seconds"] / 60)),
        }
        systems.append((Cell(stage.label, stage.style), cells))
    return grid(systems)


def text_grid(rows: Sequence[Scored]) -> Grid:
    """Empty for trees. The references are the first row's."""
    texts = [(row, text) for row in rows if (text := row.splits["validation"].get("text"))]
    if not texts:
        return []
    sides = [(Cell(row.label, row.style), text["outputs"]) for row, text in texts]
    if references := texts[0][1].get("references"):
        sides.append((Cell("references"), references))
    return grid(
        [
            (
                head,
                {title: Cell(shown(side[key])) for key, title in MEASURES.items() if key in side},
            )
            for head, side in sides
        ]
    )
