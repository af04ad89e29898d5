import ast
import re
import shlex
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer.main

import seqcritic
from common import TESTS, TINY
from seqcritic.cli.app import app
from seqcritic.config.draft import load_recipe
from seqcritic.models.pretrained.settings import PretrainedModel
from seqcritic.objectives.registry import OBJECTIVES

DOCS = TESTS.parent / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(("page", "result"), [("python.md", "photos"), ("moving.md", "per_image")])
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
    for kind in (*map(type, sections), PretrainedModel, *OBJECTIVES.values()):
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


def command_lines(text):
    lines = re.findall(r"(?:^ *|-m |&& )seqcritic ([a-z]+ (?:[^&\n\\]|\\\n)*)", text, re.MULTILINE)
    return [shlex.split(line.replace("\\\n", ""), comments=True) for line in lines]


def test_the_page_on_own_parts_runs(run, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "rewards", raising=False)
    shutil.copytree(run, "runs/demo")
    Path("rewards.py").write_text(blocks("own-parts.md", "python")[0])
    train, evaluate = command_lines(blocks("own-parts.md", "sh")[0])
    assert cli(*train, "--set", "self-critical.max_steps=3")[0] == 0
    assert "rewards:brevity" in cli(*evaluate)[1]
    exec("\n".join(blocks("own-parts.md", "python")), names := {})
    assert names["chunk"].count == 32


def test_every_command_line_parses_and_every_link_leads_somewhere():
    parsed = 0
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]:
        text = page.read_text("utf-8")
        code = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        for words in command_lines("\n".join(code)):
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context("seqcritic", words)
            parsed += 1
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            other = page.parent / (target or page.name)
            assert other.exists(), (page.name, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", other.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, (page.name, target, heading)
    assert parsed > 30


def test_all_that_the_benchmarks_import_from_us_exists():
    """They make the manual's figures, and take too long to be run here."""
    imported = {
        f"{node.module}.{name.name}"
        for file in (DOCS.parent / "benchmarks").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("seqcritic")
        for name in node.names
    }
    assert len(list(map(resolve_name, imported))) > 30
