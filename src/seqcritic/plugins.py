"""Users' own code. It is imported only when the command itself names it, never from a run."""

import importlib
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError

Plugin = str | Callable[..., Any]  # module:name, or the function or class itself
# A metric's name or a function; or several of those, perhaps with weights.
Rewards = Plugin | Iterable[Plugin] | Mapping[Any, float]


def is_plugin(name: object) -> bool:
    """After an @ come a metric's arguments, and a Windows path has a colon too."""
    return isinstance(name, str) and ":" in name.partition("@")[0]


@dataclass
class Plugins:
    """One command's. What Python passes in gets a name, under which a run records it."""

    named: dict[str, Any] = field(default_factory=dict)

    def name_of(self, plugin: Any) -> Any:
        """Anything but a function or a class stays as it is."""
        if not callable(plugin):
            return plugin
        if known := [name for name in self.named if self.named[name] is plugin]:
            return known[0]
        inner = getattr(plugin, "func", plugin)  # Through functools.partial.
        name = (
            f"{getattr(inner, '__module__', '')}:{getattr(inner, '__name__', type(inner).__name__)}"
        )
        if name in self.named:
            name += f"#{len(self.named) + 1}"
        self.named[name] = plugin
        return name

    def weights(self, given: Rewards | None) -> dict[str, float]:
        """By name."""
        if not isinstance(given, Mapping):
            listed = [given] if isinstance(given, str) or callable(given) else given or ()
            given = dict.fromkeys(listed, 1.0)
        return {self.name_of(item): weight for item, weight in given.items()}

    def find(self, name: str) -> Any:
        return self.named[name] if name in self.named else imported(name)

    def functions(self, names: Iterable[str]) -> dict[str, Any]:
        """Those among these metrics that are the user's."""
        found = {name: self.find(name) for name in names if is_plugin(name)}
        if unfit := [name for name in found if not callable(found[name])]:
            raise InputError(f"{unfit[0]}: give a function that takes outputs and their examples.")
        return found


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
