"""A recipe: a model and a list of stages, read from TOML with overrides."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from seqcritic.errors import InputError
from seqcritic.formats.files import TextFile
from seqcritic.formats.tasks import CAPTIONS, TASKS, TEXT, Task
from seqcritic.metrics import registry
from seqcritic.models.pretrained.settings import PretrainedModel
from seqcritic.search.decoding import SEARCHES, Decoding
from seqcritic.settings import Settings, UnknownKey
from seqcritic.training.rating_stages import RATING_STAGES
from seqcritic.training.sections import Data, General, Model
from seqcritic.training.stages import STAGES, Stage

OBJECTIVES = STAGES | RATING_STAGES
BUILT_IN = Path(__file__).parent.parent / "recipes"

Overrides = Mapping[str, Any] | Iterable[str]


_SECTIONS = ("data", "model", "decoding")


@dataclass
class Recipe:
    general: General
    data: Data
    model: Model | PretrainedModel
    decoding: Decoding
    stages: list[Stage]
    given: dict[str, dict[str, Any]]  # The keys that were written out, by section.

    @property
    def task(self) -> Task:
        return TASKS[self.general.task]

    @property
    def given_in_stages(self) -> list[dict[str, Any]]:
        return list(self.given.values())[1 + len(_SECTIONS) :]

    @property
    def metrics(self) -> list[str]:
        """Those asked for, and any that a stage trains or chooses by."""
        names = [*self.general.metrics, *(name for stage in self.stages for name in stage.metrics)]
        return list(dict.fromkeys(names))

    @property
    def needs_references(self) -> bool:
        """The task's own metrics are reported only where there are some."""
        asked = self.general.metrics if "metrics" in self.given[""] else []
        return any(
            [*(stage.needs_references for stage in self.stages), registry.needs_references(asked)]
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            **self.general.model_dump(exclude_none=True),
            **{name: getattr(self, name).model_dump(exclude_none=True) for name in _SECTIONS},
            "stage": [stage.model_dump(exclude_none=True) for stage in self.stages],
        }

    def flat(self) -> dict[str, Any]:
        """Every setting under the name that --set gives it."""
        values = self.as_dict()
        tables = {name: values.pop(name) for name in _SECTIONS}
        tables |= {stage["name"]: stage for stage in values.pop("stage")}
        values["stages"] = [stage.name for stage in self.stages]
        return values | {f"{name}.{key}": t[key] for name, t in tables.items() for key in t}


def check_metrics(names: Iterable[str], recipe: Recipe) -> None:
    task, precomputed = recipe.task, getattr(recipe.model, "encoder", None) == "precomputed"
    inputs = "features" if precomputed else "photos" if task is CAPTIONS else "text"
    registry.check_metrics(names, inputs, "trees" if task.name == "parsing" else "text", task.goal)


def load_recipe(
    recipe: str | Path,
    overrides: Overrides = (),
    task: Task = CAPTIONS,
    model: Mapping[str, Any] | None = None,
    reward: Mapping[str, float] | None = None,
) -> Recipe:
    """`recipe` is a built-in name or a file; overrides are `key=value` strings or a mapping.

    `task` and the keys in `model` serve a recipe that names none. `reward` replaces every stage's.
    """
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise InputError(
            f"There is no recipe {str(recipe)!r}. Give a TOML file or one of {', '.join(built_in)}."
        )
    draft = _Draft.read(TextFile(path))
    if reward:
        draft.set_reward(reward)
    if isinstance(overrides, Mapping):
        pairs = list(overrides.items())
    else:
        pairs = [_parse_override(text) for text in overrides]
    for key, value in pairs:
        draft.set(key, value)
    return draft.validated(task, model or {})


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: write it as key=value, as in cross-entropy.epochs=5.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value  # Words need no quotes on a command line.


@dataclass
class _Draft:
    """Unchecked tables by name ("" for the top level), and where each key came from."""

    file: TextFile
    tables: dict[str, dict[str, Any]]
    overridden: set[tuple[str, str]] = field(default_factory=set)
    extended: set[tuple[str, str]] = field(default_factory=set)  # --set adds to their defaults.

    @classmethod
    def read(cls, file: TextFile) -> Self:
        try:
            top = tomllib.loads(file.text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file.path}: not valid TOML: {error}. Correct it there.") from None
        draft = cls(file, {"": top} | {name: top.pop(name, {}) for name in _SECTIONS})
        stages = top.pop("stage", None)
        for key in top:
            if key not in General.model_fields:
                unknown = UnknownKey(key, [*General.model_fields, *_SECTIONS, "stage"])
                raise InputError(f"{draft.place('', key)}: {unknown}")
        if not stages or not isinstance(stages, list):
            raise InputError(f"{file.path}: a recipe needs a [[stage]] with an objective. Add one.")
        if not all(isinstance(table, dict) for table in [*stages, *draft.tables.values()]):
            raise InputError(
                f"{file.path}: write [data], [model], [decoding], [[stage]] as tables."
            )
        for number, stage in enumerate(stages, 1):
            name = str(stage.setdefault("name", stage.get("objective", f"stage-{number}")))
            if name.lower() in map(str.lower, draft.tables):
                raise InputError(
                    f"{file.path}: stage {number}: the name {name!r} is taken. Give it a name key."
                )
            draft.tables[name] = stage
        return draft

    @property
    def stage_names(self) -> list[str]:
        return list(self.tables)[1 + len(_SECTIONS) :]

    def set(self, dotted: str, value: Any) -> None:
        name, *keys = dotted.split(".") if "." in dotted else ("", dotted)
        if len(keys) > 2 and ":" in keys[-1]:  # reward.package.module:function
            keys = [keys[0], ".".join(keys[1:])]
        if name not in self.tables:
            raise InputError(f"--set {dotted}: {UnknownKey(name, list(self.tables)[1:])}")
        self.overridden.add((name, keys[0]))
        table = self.tables[name]
        if len(keys) > 1 and keys[0] not in table:
            self.extended.add((name, keys[0]))
        for key in keys[:-1]:
            if not isinstance(table.get(key), dict):
                table[key] = {}
            table = table[key]
        table[keys[-1]] = value

    def set_reward(self, reward: Mapping[str, float]) -> None:
        kinds = {n: OBJECTIVES.get(str(self.tables[n].get("objective"))) for n in self.stage_names}
        names = [name for name, kind in kinds.items() if kind and "reward" in kind.model_fields]
        if not names:
            raise InputError("No stage of this recipe has a reward. Use --recipe self-critical.")
        for name in names:
            self.set(f"{name}.reward", dict(reward))

    def place(self, name: str, key: str) -> str:
        dotted = ".".join(filter(None, [name, key]))
        if (name, key) in self.overridden:
            return f"--set {dotted}"
        if not key:
            return name
        table, stages = "", iter(self.stage_names)
        for number, line in self.file.numbered_lines():
            if header := re.match(r"\[+\s*([\w-]+)\s*\]", line):
                table = next(stages, "") if header[1] == "stage" else header[1]
            if (table == name and re.match(rf"{re.escape(key)}\s*[=.]", line)) or table == dotted:
                return f"{self.file.path}:{number}: {dotted}"
        return f"{self.file.path}: {dotted}"

    def validated(self, task: Task, known: Mapping[str, Any]) -> Recipe:
        task = TASKS.get(str(self.tables[""].get("task")), task)
        general = self._checked(General, "", {"task": task.name, "metrics": list(task.metrics)})
        pretrained = "name" in {**known, **self.tables["model"]}
        model = self._checked(PretrainedModel if pretrained else Model, "model", dict(known))
        stages = []
        for name in self.stage_names:
            objective = self.tables[name].get("objective")
            if str(objective) not in OBJECTIVES:
                raise InputError(
                    f"{self.place(name, 'objective')}: should be one of {', '.join(OBJECTIVES)}, "
                    f"not {objective!r}."
                )
            kind = OBJECTIVES[str(objective)]
            gentler = kind.pretrained_defaults(bool(model.lora)) if pretrained else {}
            stages.append(self._checked(kind, name, kind.defaults(task) | gentler))
        if len({stage.name.lower() for stage in stages}) < len(stages):
            raise InputError("Two stages have the same name. Give each its own.")
        long = pretrained and task is TEXT
        greedy = pretrained and not self.tables["decoding"].keys() & SEARCHES
        sections = {
            "data": self._checked(Data, "data", {"max_tokens": 1024} if long else {}),
            "model": model,
            "decoding": self._checked(Decoding, "decoding", {"beam_size": 1} if greedy else {}),
        }
        for name in ("data",) if pretrained else ("data", "model"):
            try:
                sections[name].fit_to(task)
            except ValueError as error:
                raise InputError(f"{self.place(name, str(error).split()[0])}: {error}.") from None
        recipe = Recipe(general, **sections, stages=stages, given=self.tables)
        check_metrics([*recipe.metrics, *recipe.decoding.metrics], recipe)
        return recipe

    def _checked(self, kind: type[Settings], name: str, defaults: dict[str, Any]) -> Any:
        values = defaults | self.tables[name]
        for key, default in defaults.items():
            if (name, key) in self.extended and isinstance(default, dict):
                values[key] = default | values[key]
        return kind.checked(values, lambda key: self.place(name, key))
