import functools
import sys

import pytest
import torch
from hypothesis import settings

import seqcritic
from common import TINY, unknown_options
from seqcritic.cli.app import main
from seqcritic.data.shapes import write_shapes
from seqcritic.objectives.base import Progress
from seqcritic.search import sampling

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The models are so small that a second thread only waits.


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


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """From a family's name to the folder of a small random model."""
    from tiny_models import write_model

    return functools.cache(lambda family: write_model(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    """A folder of parallel files, .de and .en."""
    from task_data import write_task

    write_task("text", folder := tmp_path_factory.mktemp("pairs"))
    return folder


@pytest.fixture
def step(monkeypatch):
    """An objective's loss, with the sampler's random numbers given."""

    def loss(objective, model, examples, noise, fraction=0.0):
        monkeypatch.setattr(sampling, "uniform_noise", lambda *_: noise)
        chunks = list(objective(model, model.collate(examples), Progress(fraction)))
        return sum(chunk.loss for chunk in chunks) / sum(chunk.count for chunk in chunks)

    return loss
