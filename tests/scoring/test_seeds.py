import numpy as np
import pytest
from scipy import stats

from seed_worlds import coverage
from seqcritic.scoring.seeds import seed_interval, seed_scores


def system(scores):
    tables = [{"own:mean": np.stack([row, np.ones(len(row))], 1)} for row in scores]
    return seed_scores(tables)["own:mean"]


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("world", ["items decide", "seeds differ item by item", "seeds decide"])
def test_the_interval_holds_the_truth_at_its_stated_rate(world, seeds):
    assert 0.91 <= coverage(world, seeds, trials=200, items=60, resamples=200) < 1


def test_so_it_does_without_pairing_and_one_seed_cannot():
    assert coverage("seeds decide", 3, 200, paired=False, items=60, resamples=200) >= 0.93
    assert coverage("seeds decide", 1, 200, items=60, resamples=200) < 0.85


def test_where_only_seeds_vary_it_is_the_paired_t_interval():
    a, b = np.array([0.30, 0.35, 0.31]), np.array([0.34, 0.36, 0.37])
    found = seed_interval(*(system(np.repeat(x[:, None], 9, 1)) for x in (a, b)), paired=True)
    assert found == pytest.approx(stats.ttest_rel(100 * b, 100 * a).confidence_interval())


def test_where_only_items_vary_more_seeds_do_not_narrow_it():
    a, b = np.random.default_rng(0).random((2, 1, 400))
    found = seed_interval(system(a.repeat(20, 0)), system(b.repeat(20, 0)), paired=True)
    expected = stats.ttest_rel(100 * b[0], 100 * a[0]).confidence_interval()
    assert found == pytest.approx(expected, abs=0.2)
