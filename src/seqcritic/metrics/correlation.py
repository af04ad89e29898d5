"""How well scores follow people's ratings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def correlations(
    scores: NDArray[np.float64], ratings: NDArray[np.float64]
) -> dict[str, float | None]:
    """None where either side never varies."""
    from scipy.stats import kendalltau

    if not (np.ptp(scores) and np.ptp(ratings)):
        return {"pearson": None, "kendall_tau_c": None}
    return {
        "pearson": float(np.corrcoef(scores, ratings)[0, 1]),
        "kendall_tau_c": float(kendalltau(scores, ratings, variant="c").statistic),
    }


def correlation_text(found: dict[str, Any]) -> str:
    if found["pearson"] is None:
        return "no correlation can be told, because its scores or the ratings never vary"
    return (
        f"Pearson {found['pearson']:.2f}, Kendall's tau-c {found['kendall_tau_c']:.2f}, over "
        f"{found['outputs']:,} outputs"
    )
