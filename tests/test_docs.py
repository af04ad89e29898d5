import re
from pathlib import Path

import pytest
from conftest import TINY

import seqcritic
from seqcritic.training.recipe import load_recipe

DOCS = Path(__file__).parent.parent / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(("page", "result"), [("python.md", "chunk"), ("scoring.md", "per_image")])
def test_the_python_examples_run(page, result, shapes, tmp_path, monkeypatch):
    def small_demo(out):
        return seqcritic.train(shapes, out, recipe="demo", overrides=TINY)

    monkeypatch.setattr(seqcritic, "demo", small_demo, raising=False)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert result in names


def test_the_example_recipe_loads_and_every_key_is_documented(tmp_path):
    (tmp_path / "r.toml").write_text(blocks("training.md", "toml")[0])
    recipe = load_recipe(tmp_path / "r.toml")
    text = "".join((DOCS / page).read_text("utf-8") for page in ("training.md", "decoding.md"))
    for settings in (recipe.general, recipe.data, recipe.model, recipe.decoding, *recipe.stages):
        for key in type(settings).model_fields:
            assert f"`{key}`" in text or f"`--{key.replace('_', '-')}" in text
