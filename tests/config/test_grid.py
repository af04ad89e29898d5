"""Which values sweep, and which keep the meaning that they have in a single run."""

from typing import Literal

import pytest

import seqcritic
from seqcritic.config.grid import Grid
from seqcritic.config.overrides import parse_overrides
from seqcritic.config.resolve import Request
from seqcritic.errors import InputError
from seqcritic.plugins import Plugins
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.runs.sweep import folder_name


class Own(seqcritic.Objective):
    def __init__(
        self,
        words: str = "",
        sizes: list[int] | None = None,
        weight: float = 1.0,
        mode: Literal["a", "b"] = "a",
        anything=None,
        number=0.5,
    ):
        super().__init__()


@pytest.fixture
def axes(pairs, tmp_path):
    def found(overrides, recipe="fine-tune"):
        request = Request(
            run=RunFolder(tmp_path),
            source=DataSource(str(pairs)),
            is_data_given=True,
            recipe=recipe,
            overrides=parse_overrides(overrides),
            reward={},
            tokenize=None,
            origin=None,
            model_name=None,
            has_constraints=False,
            plugins=Plugins(),
        )
        return Grid.of(request).axes

    return found


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("seed=0, 1,2", [0, 1, 2]),
        ("seed=[3]", [3]),
        ("score_test=true,false", [True, False]),
        ("self-critical.learning_rate=1e-4,3e-4", [1e-4, 3e-4]),
        ("self-critical.reward=chrf,{chrf=1, bleu-4=2}", ["chrf", {"chrf": 1, "bleu-4": 2}]),
        ("self-critical.reward.chrf=0.5,1", [0.5, 1]),
        ("self-critical.kl=0.1,{start=1, end=0}", [0.1, {"start": 1, "end": 0}]),
        ("model.name=org/a,org/b", ["org/a", "org/b"]),
        ('model.prompt=["Well, {source}", "{source}"]', ["Well, {source}", "{source}"]),
        ("metrics=chrf,sacrebleu", None),
        ('metrics=["chrf", "sacrebleu"]', None),
        ("trackers=tensorboard,wandb", None),
        ("model.prompt=In French, please: {source}", None),
        ('model.prompt="Say {source}", "twice"', None),
        ("model.system=Be brief, and don't guess.", None),
        ("self-critical.kl={start=1, end=0}", None),
        ("Own.words=a,b", None),
        ("Own.sizes=[1,2]", None),
        ("Own.anything=1,2", None),
        ("Own.anything=[1,2]", None),
        ("Own.sizes=[1,2],[3]", [[1, 2], [3]]),
        ('Own.words=["a,b", "c"]', ["a,b", "c"]),
        ("Own.weight=1,2.5", [1, 2.5]),
        ("Own.mode=a,b", ["a", "b"]),
        ("Own.number=1,2", [1, 2]),
        ("Own.epochs=1,2", [1, 2]),
    ],
)
def test_what_sweeps(axes, typed, values):
    found = axes([typed], Own if typed.startswith("Own") else "fine-tune")
    assert found == ({typed.partition("=")[0]: values} if values else {})


def test_python_lists_sweep_and_a_path_may_hold_a_comma(axes, tmp_path):
    (folder := tmp_path / "a,b").mkdir()
    given = {"seed": range(2), "metrics": ["chrf"], "model.name": str(folder)}
    given |= {"model.prompt": ("a, {source}", "b {source}"), "model.system": "Yes, sir"}
    assert axes(given) == {"seed": [0, 1], "model.prompt": ["a, {source}", "b {source}"]}


def test_a_list_replaces_an_earlier_value_and_is_not_replaced_unseen(axes):
    assert axes(["seed=5", "seed=0,1"]) == {"seed": [0, 1]}
    with pytest.raises(InputError, match="given twice"):
        axes(["seed=0,1", "seed=5"])


def test_folder_names_are_safe_and_distinct():
    names = []
    for text in ("../a b", "..\\A:b", "שלום", "你好", "x" * 999):
        names.append(folder_name({"model.prompt": text, "seed": 0}, names))
    assert names[:4] == [
        "prompt=a-b,seed=0", "prompt=A-b-2,seed=0", "prompt=,seed=0", "prompt=-2,seed=0"
    ]  # fmt: skip
    assert len(names[4]) < 60
    both = {"a.epochs": 1, "b.epochs": 2, "seed": 3}
    assert folder_name(both, []) == "a.epochs=1,b.epochs=2,seed=3"
