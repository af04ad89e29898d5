"""The smallest recipe, and the options that a message may name."""

import os
import re
import shutil
from pathlib import Path

import pytest
import typer.main

from seqcritic.cli.app import app

TESTS = Path(__file__).parent.parent
TINY = [
    "model.layers=1",
    "model.width=32",
    "model.feedforward=64",
    "cross-entropy.epochs=10",
    "cross-entropy.learning_rate=0.01",
    "self-critical.epochs=2",
]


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


def needs_program(name):
    """CI installs it, so there a test must fail without it, and not be skipped."""
    missing = not shutil.which(name) and os.environ.get("CI") != "true"
    return pytest.mark.skipif(missing, reason=f"{name} is not on the path")
