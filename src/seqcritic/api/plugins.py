"""Users' own code. It is imported only when the command itself names it, never from a run."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError, some
from seqcritic.formats.run import RunFolder
from seqcritic.metrics.names import is_own
from seqcritic.rewards.base import Reward
from seqcritic.search.constraints import MakeConstraint
from seqcritic.search.decoding import Decoding

# A metric's name, module:function or a function; or several of those, perhaps with weights.
Rewards = str | Reward | Iterable[str | Reward] | Mapping[Any, float]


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
            if not callable(make):
                raise InputError(f"{item}: give a class or function that takes the tokenizer.")
            found[_name_for(make, found)] = make
    return found


def check_own_mbr(decoding: Decoding, asked: Mapping[str, Any], run: RunFolder) -> None:
    """`asked` holds the decoding keys that the user gave; the rest came from the run."""
    if decoding.mbr and is_own(decoding.mbr) and not asked.get("mbr"):
        raise InputError(
            f"{run.path} decodes with {decoding.mbr}, and code that a run names is never "
            "imported. Name it yourself as mbr, or choose another search, such as a beam."
        )


def named_rewards(given: Rewards | None) -> tuple[dict[str, float], dict[str, Reward]]:
    """Their weights by name, and the functions among them."""
    if not isinstance(given, Mapping):
        listed = [given] if isinstance(given, str) or callable(given) else given or ()
        given = dict.fromkeys(listed, 1.0)
    weights: dict[str, float] = {}
    functions: dict[str, Reward] = {}
    for item, weight in given.items():
        if not isinstance(item, str):
            functions[name := _name_for(item, functions)] = item
            item = name
        weights[item] = weight
    return weights, functions


def own_functions(names: Iterable[str | None], given: Mapping[str, Reward]) -> dict[str, Reward]:
    """For the names that the user gave and that are not metrics of ours."""
    found = {n: given[n] if n in given else imported(n) for n in names if n and is_own(n)}
    if unfit := [name for name in found if not callable(found[name])]:
        raise InputError(f"{unfit[0]}: give a function that takes outputs and their examples.")
    return found


def _name_for(function: object, taken: Mapping[str, object]) -> str:
    named = getattr(function, "func", function)  # Through functools.partial.
    name = f"{getattr(named, '__module__', '')}:{getattr(named, '__name__', type(named).__name__)}"
    return f"{name}#{len(taken) + 1}" if name in taken else name
