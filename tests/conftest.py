import functools
import re
import sys

import pytest
import torch
import typer.main
from hypothesis import settings

import seqcritic
from seqcritic.cli.app import app, main
from seqcritic.data.shapes import write_shapes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The models are so small that a second thread only waits.

TINY = [
    "model.layers=1",
    "model.width=32",
    "model.feedforward=64",
    "cross-entropy.epochs=10",
    "cross-entropy.learning_rate=0.01",
    "self-critical.epochs=2",
]


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEQCRITIC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes"), 120)


@pytest.fixture(scope="session")
def run(shapes, tmp_path_factory):
    """A finished two-stage run. Tests that change it work on a copy."""
    out = tmp_path_factory.mktemp("runs") / "tiny"
    seqcritic.train(shapes, out, recipe="demo", overrides=TINY)
    return out


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line; gives its exit code, stdout and stderr."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["seqcritic", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        shown, message = capsys.readouterr()
        assert not unknown_options(list(map(str, arguments)), message), message
        return stopped.value.code, shown, message

    return call


def options_of(words):
    command = typer.main.get_command(app)
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    return {"--help", *(option for parameter in command.params for option in parameter.opts)}


def unknown_options(words, message):
    """Advice must work: each option in it is this command's, or follows another command's name."""
    unknown = []
    for other, option in re.findall(r"(?:([a-z]+) )?(?<![\w-])(--[a-z][a-z-]*)", message):
        if option not in options_of(words) | options_of([other]) and option not in words:
            unknown.append(option)
    return unknown


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """From a family's name to the folder of a small random model."""
    from tiny_models import write_model

    return functools.cache(lambda family: write_model(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    """A folder of parallel files, .de and .en."""
    from test_tasks import write_task

    write_task("text", folder := tmp_path_factory.mktemp("pairs"))
    return folder
