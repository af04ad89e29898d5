"""Users' own code. It is imported only when the command itself names it, never from a run."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError, some
from seqcritic.formats.run import RunFolder
from seqcritic.search.constraints import MakeConstraint


def imported(name: str) -> Any:
    """`module:name`, from the installed packages or the working folder."""
    module, _, attribute = name.partition(":")
    if not (all(map(str.isidentifier, module.split("."))) and attribute.isidentifier()):
        raise InputError(f"{name!r}: write it as module:name, as in rules:NoDigits for rules.py.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"{name}: {error}. Check the name and the working folder.") from None


def own_constraints(
    given: Iterable[str | MakeConstraint] | None, run: RunFolder | None
) -> dict[str, MakeConstraint]:
    """By name. A model that was trained under constraints must not lose them unnoticed."""
    if given is None and run and (names := run.header()["constraints"]):
        raise InputError(
            f"{run.path} was trained with the constraint(s) {some(names)}. Give them with "
            "--constraint, or go without by --constraint none."
        )
    found: dict[str, MakeConstraint] = {}
    for item in [given] if isinstance(given, str) else given or ():
        if item != "none":
            make = imported(item) if isinstance(item, str) else item
            named = getattr(make, "func", make)  # Through functools.partial.
            if not callable(make):
                raise InputError(f"{item}: give a class or function that takes the tokenizer.")
            name = f"{named.__module__}:{getattr(named, '__name__', type(named).__name__)}"
            found[f"{name}#{len(found) + 1}" if name in found else name] = make
    return found
