import re
from pathlib import Path

import pytest
from conftest import TINY

import seqcritic
from seqcritic.training.recipe import OBJECTIVES, load_recipe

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
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    sections = recipe.general, recipe.data, recipe.model, recipe.decoding
    for kind in (*map(type, sections), *OBJECTIVES.values()):
        for key in kind.model_fields:
            assert f"`{key}`" in text or f"`--{key.replace('_', '-')}" in text


def test_the_example_constraint_works(run, shapes):
    exec(blocks("decoding.md", "python")[0], names := {"__name__": "rules"})
    photos = [example.source for example in seqcritic.load(run).dataset().splits["train"]]
    free, held = (
        seqcritic.generate(run, photos, constraints=c, sample=True, seed=0)
        for c in ([], [names["NoRed"]])
    )
    assert "red" in " ".join(free).split()
    assert "red" not in " ".join(held).split()
