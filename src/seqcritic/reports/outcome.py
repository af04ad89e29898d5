"""How a stage's training went wrong: it diverged, it declined, or it stalled."""

from statistics import fmean

from seqcritic.metrics.selection import LOSS, RATING, rank_of
from seqcritic.reports.findings import Finding
from seqcritic.reports.shown import ShownStage
from seqcritic.runs.folder import LAST

# Shares of the score that were lost, and the fewest points that count.
DIVERGED, COLLAPSED, DECLINED = (0.25, 1.0), (0.5, 5.0), (0.05, 0.1)


def outcome(stage: ShownStage) -> Finding | None:
    if "no longer finite" in (stage.status.error or ""):
        return Finding("diverged", f"its numbers were no longer finite after step {stage.step:,}")
    kept_start = bool(stage.result) and stage.chosen_step == 0
    ranks = {
        step: rank_of(found["validation"], stage.goal)[0]
        for step, found in stage.validations.items()
    }
    last, best = max(ranks, default=0), max(ranks, key=ranks.__getitem__, default=0)

    def fell(step: int, share: float, points: float) -> bool:
        return step in ranks and ranks[step] - ranks[last] > max(share * abs(ranks[step]), points)

    if fell(0, *DIVERGED) or fell(best, *COLLAPSED):
        kind, seen = "diverged", _course(stage, best, last)
    elif seen := _risen_loss(stage):
        kind = "diverged"
    elif kept_start:
        kind, seen = "declined" if fell(0, *DECLINED) else "stalled", _course(stage, 0, last)
    else:
        return None
    if kept_start:
        seen += ": nothing beat the starting weights, so the stage keeps them"
        if stage.run.folder.weights_file(stage.name + LAST).exists():
            seen += f". Its trained weights are {stage.name}{LAST}"
    elif stage.result:
        seen += f". The stage keeps the weights of step {stage.chosen_step:,}"
    return Finding(kind, seen)


def _course(stage: ShownStage, first: int, last: int) -> str:
    old, new = (stage.validations[step]["validation"] for step in (first, last))
    names = [*stage.goal, *(name for name in (LOSS, RATING) if name in stage.chosen_by)]
    moves = " and ".join(f"{name} went from {old[name]:.1f} to {new[name]:.1f}" for name in names)
    return f"validation {moves} between steps {first:,} and {last:,}"


def _risen_loss(stage: ShownStage) -> str:
    """From scratch, a stage may diverge before it has a score to lose."""
    losses = [record["cross_entropy"] for record in stage.records if "cross_entropy" in record]
    if stage.settings["objective"] != "cross-entropy" or len(losses) < 4:
        return ""
    first, end = losses[0], fmean(losses[-max(len(losses) // 10, 3) :])
    if end < max(1.5 * first, first + 1):
        return ""
    return f"its training loss rose from {first:.1f} to {end:.1f} nats per token"
