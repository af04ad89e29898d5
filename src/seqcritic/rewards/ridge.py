"""Ridge regression with a penalty for each block of features, in memory that rows do not grow."""

from collections.abc import Sequence

import torch
from torch import Tensor

PENALTIES = (1.0, 10.0, 100.0, 1e3, 1e4, 1e6)  # In rows' worth of a block's mean variance.
FIRST_PENALTY = 100.0


class Moments:
    """Sums of products of [features, target, 1] over the rows seen."""

    def __init__(self) -> None:
        self.sums = torch.zeros((), dtype=torch.float64)
        self.widths: list[int] = []

    def add(self, blocks: Sequence[Tensor], targets: Tensor) -> None:
        self.widths = [block.size(1) for block in blocks]
        rows = torch.cat([*blocks, targets[:, None], torch.ones(len(targets), 1)], 1).double()
        self.sums = self.sums + rows.T @ rows


def fit_ridge(fitting: Moments, choosing: Moments) -> tuple[Tensor, Tensor]:
    """Weights and bias from both parts, with the penalties that best predict the second."""
    widths, whole = fitting.widths, fitting.sums + choosing.sums
    variances = _centred(whole).diagonal()[:-1] / whole[-1, -1]
    units = torch.cat([(b.mean() + 1e-9).expand(len(b)) for b in variances.split(widths)])

    def solve(sums: Tensor, centred: Tensor, penalties: Sequence[float]) -> Tensor:
        """[features + 2], whose product with a row is its residual."""
        system = centred[:-1, :-1].clone()
        system.diagonal().add_(
            units * torch.tensor(penalties).repeat_interleave(torch.tensor(widths))
        )
        weight = torch.cholesky_solve(centred[:-1, -1:], torch.linalg.cholesky(system))[:, 0]
        weight = torch.cat([weight, -weight.new_ones(1)])
        return torch.cat([weight, -(weight @ sums[:-1, -1] / sums[-1, -1])[None]])

    centred = _centred(fitting.sums)

    def error(penalties: Sequence[float]) -> float:
        weight = solve(fitting.sums, centred, penalties)
        return float(weight @ choosing.sums @ weight)

    best = [FIRST_PENALTY] * len(widths)
    for block in reversed(range(len(widths))):
        best = min(([*best[:block], p, *best[block + 1 :]] for p in PENALTIES), key=error)
    weight = solve(whole, _centred(whole), best).float()
    return weight[:-2].clone(), weight[-1].clone()


def _centred(sums: Tensor) -> Tensor:
    totals = sums[:-1, -1]
    return sums[:-1, :-1] - torch.outer(totals, totals) / sums[-1, -1]
