import pytest
import tomli_w

from seqcritic.config.draft import BUILT_IN, load_recipe
from seqcritic.errors import InputError
from seqcritic.objectives.registry import OBJECTIVES
from seqcritic.objectives.schedule import Schedule
from seqcritic.training.trainer import learning_rate_at


@pytest.mark.parametrize("name", [*(path.stem for path in BUILT_IN.glob("*.toml")), *OBJECTIVES])
def test_a_resolved_recipe_reads_back_the_same(name, tmp_path):
    keys = ["self-critical.baseline=beam", "self-critical.temperature=2"]
    recipe = load_recipe(name, keys if name == "captions" else [])
    (tmp_path / "r.toml").write_text(tomli_w.dumps(recipe.as_dict()))
    assert load_recipe(tmp_path / "r.toml").flat() == recipe.flat()


def test_overrides_reach_into_tables():
    recipe = load_recipe(
        "captions",
        [
            "seed=3",
            "self-critical.baseline=beam",
            "self-critical.beam_size={start=1, end=5}",
            "self-critical.reward.bleu-4=0.5",
            "cross-entropy.learning_rate=5e-4",
        ],
    )
    first, second = recipe.stages
    assert (recipe.general.seed, first.learning_rate) == (3, 5e-4)
    assert second.beam_size == Schedule(start=1, end=5)
    assert second.reward == second.selection == {"cider-d": 1.0, "bleu-4": 0.5}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("cross-entropy.epoch=3", r"--set cross-entropy.epoch: .*Did you mean 'epochs'\?$"),
        ("crossentropy.epochs=3", "Did you mean 'cross-entropy'"),
        ("cross-entropy.samples=3", "unknown key 'samples'"),
        ("cross-entropy.epochs=many", "valid integer, not 'many'"),
        ("cross-entropy.learning_rate=nan", "finite"),
        ("self-critical.baseline=best", "'greedy', 'beam'"),
        ("self-critical.beam_size=3", "no effect on the leave-one-out baseline"),
        ("self-critical.samples=1", "2 or more samples"),
        ("self-critical.reward=spice", "Unknown metric 'spice'"),
        ("self-critical.temperature={start=1, end=0}", "must stay between"),
        ("self-critical.temperature={start=1}", "needs a value for end"),
        ("self-critical.name=../up", "should match pattern"),
        ("model.heads=5", "do not divide"),
        ("decoding.top_k=5", "no effect on beam search"),
        ("epochs", "key=value"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_recipe("captions", [override])


STAGE = '[[stage]]\nobjective = "cross-entropy"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{STAGE}epochs = 1\n{STAGE}name = "b"\nepochs = 0\n', r"r.toml:7: b.epochs: "),
        (f"[model]\nwidht = 64\n{STAGE}", r"r.toml:2: model.widht: .*'width'"),
        (f"\n[modle]\n{STAGE}", r"r.toml:2: modle: .*'model'"),
        ('[[stage]]\nobjective = "ppo"\n', r"r.toml:2: .*one of cross-entropy"),
        (STAGE * 2, "stage 2: the name 'cross-entropy' is taken"),
        ("[model]\n", r"needs a \[\[stage\]\]"),
        ("seed = \n", "not valid TOML.*line 1"),
    ],
)
def test_a_bad_file_names_the_line(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "r.toml")


def test_the_learning_rate_warms_up_then_decays():
    keys = {"learning_rate": 8.0, "warmup": 1 / 3, "decay": "linear"}
    stage = load_recipe("captions", {f"cross-entropy.{k}": v for k, v in keys.items()}).stages[0]
    assert [learning_rate_at(stage, step, 6) for step in range(6)] == [4, 8, 8, 6, 4, 2]


def test_setting_one_metric_of_a_reward_adds_to_its_default():
    (stage,) = load_recipe("mixer", ["mixer.reward.rouge-l=0.5"]).stages
    assert stage.reward == {"cider-d": 1.0, "rouge-l": 0.5}


@pytest.mark.parametrize("name", ["precomputed", "built-in"])
def test_a_folder_does_not_stand_in_for_an_encoder_of_ours(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    assert load_recipe("captions", {"model.encoder": name}).model.encoder == name
