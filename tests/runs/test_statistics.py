"""What a stage stores, so that its scores can be resampled without its data."""

import numpy as np
import pytest

import seqcritic
from common import TESTS
from resuming import go_on
from seqcritic.metrics.registry import for_statistics
from seqcritic.runs.folder import RunFolder
from seqcritic.training.updater import Updater

LOSING = {"max_steps": 3, "learning_rate": 1.0, "reward": {"cider-d": -1.0}}


@pytest.mark.parametrize("split", ["validation", "test"])
def test_statistics_give_the_scores_of_the_stored_outputs(run, split):
    folder, examples = RunFolder(run), seqcritic.load(run).dataset().splits[split]
    for stage in folder.results():
        outputs = folder.outputs(stage, split)
        references = {example.id: example.references for example in examples}
        expected = seqcritic.score(list(outputs.values()), [references[key] for key in outputs])
        tables = folder.statistics(stage, split)
        assert list(tables) == list(expected.scores)
        for name, table in tables.items():
            metric = for_statistics(name)
            assert 100 * metric.score(table.sum(0)) == pytest.approx(expected.scores[name])
            assert 100 * metric.item_scores(table) == pytest.approx(expected.per_item[name])


def test_a_stage_that_lost_stores_its_start_and_what_it_really_scored(run, tmp_path):
    (lost,) = go_on(run, tmp_path / "lost", **LOSING, select_by="cider-d").values()
    (last,) = go_on(run, tmp_path / "last", **LOSING, select_by="last").values()
    assert (lost["chosen_step"], "last" in last) == (0, False)
    assert lost["last"]["splits"] == last["splits"] != lost["splits"]
    assert lost["before"]["splits"] == RunFolder(run).results()["cross-entropy"]["splits"]
    assert "before" not in RunFolder(run).results()["self-critical"]
    ours = RunFolder(tmp_path / "lost")
    for name, other, stage in [
        ("self-critical@start", RunFolder(run), "cross-entropy"),
        ("self-critical@last", RunFolder(tmp_path / "last"), "self-critical"),
    ]:
        assert ours.outputs(name, "test") == other.outputs(stage, "test")
        np.testing.assert_equal(ours.statistics(name, "test"), other.statistics(stage, "test"))


def test_a_resumed_stage_keeps_its_before(run, tmp_path, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Updater, "__call__", crash)
        go_on(run, tmp_path, max_steps=1)
    (result,) = go_on(run, tmp_path, max_steps=1).values()
    assert result["before"]["splits"] == RunFolder(run).results()["cross-entropy"]["splits"]


def test_any_metric_name_is_kept_and_a_released_run_has_no_statistics(tmp_path):
    tables = {"nli@org/model@yes": np.ones((2, 2)), "file": np.zeros((2, 3))}
    RunFolder(tmp_path).write_statistics("a", "test", tables)
    np.testing.assert_equal(RunFolder(tmp_path).statistics("a", "test"), tables)
    released = RunFolder(TESTS / "fixtures/stored/run-3-study-1/captions")
    assert released.statistics("self-critical", "test") == {}
