"""A table as cells of text, and those as Markdown or LaTeX; and as rows for CSV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.outputs import write_rows
from seqcritic.io.writing import write_text
from seqcritic.metrics.selection import LOSS, sign_of
from seqcritic.reports.table import Contrast, Row, Table

SUFFIXES = (".md", ".csv", ".tex")

_LATEX = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`"},  # After \\, a bracket or a star is its argument.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "↓": r"$\downarrow$",
}


@dataclass(frozen=True)
class Block:
    caption: str
    head: list[str]
    lines: list[list[str]]  # Each opens with a label.


def blocks(table: Table) -> list[Block]:
    """The scores and, if there are any, the differences."""
    if not table.rows:
        return []
    names = table.metrics
    head = ["", "seeds", *(f"{name} ↓" if sign_of(name) < 0 else name for name in names)]
    items = " or ".join(dict.fromkeys(f"{row.items:,}" for row in table.rows))
    caption = f"{table.split.capitalize()} scores ×100, on {items} items"
    if any(len(row.seeds) > 1 for row in table.rows):
        caption += ": mean ± standard deviation over seeds"
    if any(sign_of(name) < 0 for name in names):
        caption += ". ↓ Lower is better"
    found = [Block(f"{caption}.", head, [_score_line(row, names) for row in table.rows])]
    if table.differences:
        covered = "seeds and items" if any(d.seeds > 1 for d in table.differences) else "items"
        lines = [line for each in table.differences for line in _difference_lines(each, names)]
        found.append(Block(f"Differences, with 95% intervals over {covered}.", head, lines))
    return found


def write_table(path: Path, table: Table) -> None:
    """In the form that its suffix names."""
    if not table.rows:
        raise InputError("No stage has finished, so there is no table. Run the train line again.")
    if (suffix := path.suffix.lower()) == ".csv":
        write_rows(path, list(_records(table)))
    else:
        write_text(path, _markdown(table) if suffix == ".md" else _latex(table))


def _number(value: float, metric: str, sign: str = "") -> str:
    return f"{value:{sign}.{2 if metric == LOSS else 1}f}".replace("-", "−")


def _score_line(row: Row, names: Sequence[str]) -> list[str]:
    label = _one_line(row.label)
    if row.lost:
        label += f", lost in {len(row.lost)}" if len(row.seeds) > 1 else ", lost"
    cells = {}
    for name, spread in row.scores.items():
        cells[name] = _number(spread.mean, name)
        if spread.deviation is not None:
            cells[name] += f" ± {_number(spread.deviation, name)}"
    return [label, str(len(row.seeds)), *(cells.get(name, "") for name in names)]


def _difference_lines(contrast: Contrast, names: Sequence[str]) -> list[list[str]]:
    """The intervals stand beneath the differences, which halves the table's width."""
    differences, intervals = dict.fromkeys(names, ""), dict.fromkeys(names, "")
    for name, change in contrast.scores.items():
        differences[name] = _number(change.difference, name, "+")
        if change.interval:
            intervals[name] = f"[{', '.join(_number(end, name, '+') for end in change.interval)}]"
    return [
        [_one_line(contrast.label), str(contrast.seeds), *differences.values()],
        [f"  − {_one_line(contrast.against)}", "", *intervals.values()],
    ]


def _one_line(text: str) -> str:
    """A prompt may hold line breaks, and anything else."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda found: ascii(found[0])[1:-1], text)


def _markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        # A bracket starts a link only before a parenthesis or another bracket.
        return re.sub(r"[\\`*_|<>&~$]|\](?=[(\[])", r"\\\g<0>", _one_line(text).strip())

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    parts = []
    for block in blocks(table):
        rule = "|---|" + "--:|" * (len(block.head) - 1)
        parts += [block.caption, "\n".join([line(block.head), rule, *map(line, block.lines)])]
    return "\n\n".join([*parts, *map(escaped, [*table.notes, *table.signatures])]) + "\n"


def _latex(table: Table) -> str:
    def escaped(text: str) -> str:
        marked = "".join(_LATEX.get(mark, mark) for mark in _one_line(text))
        return re.sub(r"-(?=-)", "-{}", marked)  # Two would be set as a dash.

    def line(cells: Sequence[str]) -> str:
        indent = r"\quad " if cells[0].startswith(" ") else ""
        return indent + " & ".join(escaped(cell.strip()) for cell in cells) + r" \\"

    lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    lines += [f"% {_one_line(signature)}" for signature in table.signatures]
    found = blocks(table)
    for block in found:
        notes = table.notes if block is found[-1] else []
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escaped(' '.join([block.caption, *notes]))}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(block.head) - 1)}}}",
            r"\toprule",
            line(block.head),
            r"\midrule",
            *map(line, block.lines),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _records(table: Table) -> Iterator[dict[str, Any]]:
    """One for each figure, unrounded."""
    columns = "system", "against", "split", "metric", "seeds", "lost", "mean", "deviation"
    blank = dict.fromkeys([*columns, "low", "high"]) | {"split": table.split}
    for row in table.rows:
        of_row = blank | {"system": row.label, "seeds": len(row.seeds), "lost": len(row.lost)}
        for name, spread in row.scores.items():
            yield of_row | {"metric": name, "mean": spread.mean, "deviation": spread.deviation}
    for each in table.differences:
        of_pair = blank | {"system": each.label, "against": each.against, "seeds": each.seeds}
        for name, change in each.scores.items():
            low, high = change.interval or (None, None)
            yield of_pair | {"metric": name, "mean": change.difference, "low": low, "high": high}
