"""Reading a recipe from TOML and overrides, over the defaults of its task and its model."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from pydantic.fields import FieldInfo

from seqcritic.config.overrides import Overrides, parse_overrides
from seqcritic.config.recipe import SECTIONS, Data, General, Recipe
from seqcritic.errors import InputError
from seqcritic.io.text import TextFile
from seqcritic.objectives.registry import OBJECTIVES, stage_class
from seqcritic.objectives.stage import Stage
from seqcritic.plugins import Plugin, Plugins, is_plugin
from seqcritic.runs.folder import RunFolder
from seqcritic.search.decoding import SEARCHES, Decoding
from seqcritic.settings import Pluggable, Settings, UnknownKey
from seqcritic.sources.base import ModelSource
from seqcritic.sources.registry import source_for
from seqcritic.tasks.base import Defaults, Task
from seqcritic.tasks.registry import TASKS

BUILT_IN = Path(__file__).parent.parent / "recipes"


def load_recipe(
    recipe: Plugin | Path,
    overrides: Overrides = (),
    task: Task = TASKS["captions"],
    model: Mapping[str, Any] | None = None,
    reward: Mapping[str, float] | None = None,
    plugins: Plugins | None = None,
) -> Recipe:
    """`recipe` is a built-in name, a file, or an objective for a recipe of that stage alone.

    `task` and the keys in `model` serve a recipe that names none. `reward` replaces every stage's.
    """
    return load_draft(
        recipe, overrides, task, model or {}, reward, plugins or Plugins()
    ).validated()


def load_draft(
    recipe: Plugin | Path,
    overrides: Overrides,
    task: Task,
    model: Mapping[str, Any],
    reward: Mapping[str, float] | None,
    plugins: Plugins,
) -> Draft:
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(name := str(plugins.name_of(recipe)), Path(name))
    if name in OBJECTIVES or (is_plugin(name) and not (path.is_file() or path.suffix == ".toml")):
        draft = Draft.of({"stage": [{"objective": name}]}, None, plugins)
    elif path.is_file():
        draft = Draft.read(TextFile(path), plugins)
    else:
        raise InputError(
            f"There is no recipe {name!r}. Give a TOML file, an objective of yours as module:Name, "
            f"or one of {', '.join([*built_in, *OBJECTIVES])}."
        )
    draft.task, draft.known_model = task, model
    changes = [(key, plugins.name_of(value)) for key, value in parse_overrides(overrides)]
    # An objective decides whether its stage has a reward, and a key may add to that reward.
    for key, value in changes:
        if key.endswith(".objective"):
            draft.set(key, value)
    if reward:
        draft.set_reward(reward)
    for key, value in changes:
        draft.set(key, value)
    return draft


def stored_recipe(run: RunFolder) -> Recipe:
    """No code that it names is imported."""
    return Draft.read(TextFile(run.recipe_file), None).validated()


@dataclass
class Draft:
    """Unchecked tables by name ("" for the top level), and where each key came from."""

    file: TextFile | None
    plugins: Plugins | None
    tables: dict[str, dict[str, Any]]
    overridden: set[tuple[str, str]] = field(default_factory=set)
    extended: set[tuple[str, str]] = field(default_factory=set)  # --set adds to their defaults.
    # For a recipe that names none.
    task: Task = TASKS["captions"]
    known_model: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, file: TextFile, plugins: Plugins | None) -> Self:
        try:
            top = tomllib.loads(file.text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file.path}: not valid TOML: {error}. Correct it there.") from None
        return cls.of(top, file, plugins)

    @classmethod
    def of(cls, top: dict[str, Any], file: TextFile | None, plugins: Plugins | None) -> Self:
        where = file and file.path
        draft = cls(file, plugins, {"": top} | {name: top.pop(name, {}) for name in SECTIONS})
        stages = top.pop("stage", None)
        for key in top:
            if key not in General.model_fields:
                unknown = UnknownKey(key, [*General.model_fields, *SECTIONS, "stage"])
                raise InputError(f"{draft.place('', key)}: {unknown}")
        if not stages or not isinstance(stages, list):
            raise InputError(f"{where}: a recipe needs a [[stage]] with an objective. Add one.")
        if not all(isinstance(table, dict) for table in [*stages, *draft.tables.values()]):
            raise InputError(f"{where}: write [data], [model], [decoding], [[stage]] as tables.")
        for number, stage in enumerate(stages, 1):
            usual = str(stage.get("objective", f"stage-{number}")).rpartition(":")[2]
            name = str(stage.setdefault("name", usual))
            if name.lower() in map(str.lower, draft.tables):
                raise InputError(
                    f"{where}: stage {number}: the name {name!r} is taken. Give it a name key."
                )
            draft.tables[name] = stage
        return draft

    @property
    def stage_names(self) -> list[str]:
        return list(self.tables)[1 + len(SECTIONS) :]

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
            # A copy, since it may be the value of an override that other variants have too.
            table[key] = dict(table[key]) if isinstance(table.get(key), dict) else {}
            table = table[key]
        table[keys[-1]] = value

    def set_reward(self, reward: Mapping[str, float]) -> None:
        kinds = {n: stage_class(self.tables[n], self.plugins) for n in self.stage_names}
        names = [name for name, kind in kinds.items() if kind and "reward" in kind.model_fields]
        if not names:
            raise InputError("No stage of this recipe has a reward. Use --recipe self-critical.")
        for name in names:
            self.set(f"{name}.reward", dict(reward))

    def plugin_field(self, dotted: str) -> FieldInfo | None:
        """The key's, if it is a parameter of a user's class."""
        name, _, key = dotted.partition(".")
        kind: type[Pluggable] | None = None
        if name == "model":
            kind = self._model_class()
        elif name in self.stage_names:
            kind = stage_class(self.tables[name], self.plugins)
        if not (kind and kind.plugin):
            return None
        (ours,), key = cast(tuple[type[Pluggable]], kind.__bases__), key.partition(".")[0]
        return None if key in ours.model_fields else kind.model_fields.get(key)

    def place(self, name: str, key: str) -> str:
        dotted = ".".join(filter(None, [name, key]))
        if (name, key) in self.overridden:
            return f"--set {dotted}"
        if not (key and self.file):
            return dotted
        table, stages = "", iter(self.stage_names)
        for number, line in self.file.numbered_lines():
            if header := re.match(r"\[+\s*([\w-]+)\s*\]", line):
                table = next(stages, "") if header[1] == "stage" else header[1]
            if (table == name and re.match(rf"{re.escape(key)}\s*[=.]", line)) or table == dotted:
                return f"{self.file.path}:{number}: {dotted}"
        return f"{self.file.path}: {dotted}"

    def validated(self) -> Recipe:
        task = TASKS.get(str(self.tables[""].get("task")), self.task)
        general = self._checked(General, "", {"task": task.name, "metrics": list(task.metrics)})
        model = self._checked(self._model_class(), "model", dict(self.known_model))
        defaults = model.defaults()
        stages = tuple(self._stage(name, task, defaults) for name in self.stage_names)
        if len({stage.name.lower() for stage in stages}) < len(stages):
            raise InputError("Two stages have the same name. Give each its own.")
        usual = {k: value for k, value in defaults.get("data", {}).items() if k in task.data_keys}
        data = self._for_task("data", self._checked(Data, "data", usual), task)
        search = {} if self.tables["decoding"].keys() & SEARCHES else defaults.get("decoding", {})
        decoding = self._checked(Decoding, "decoding", dict(search))
        model = self._for_task("model", model, task)
        recipe = Recipe(general, data, model, decoding, stages, self.tables)
        recipe.check_metrics(recipe.all_metrics)
        return recipe

    def _model_class(self) -> type[ModelSource]:
        keys = {**self.known_model, **self.tables["model"]}
        source = source_for(keys)
        if (
            is_plugin(name := keys.get(key := source.plugin_key))
            and key not in self.tables["model"]
        ):
            raise InputError(
                f"The starting run holds your model {name}, and code that a run names is never "
                f"imported. Name it yourself: --set model.{key}={name}."
            )
        return source.for_table(keys, self.plugins)

    def _stage(self, name: str, task: Task, of_model: Defaults) -> Stage:
        if not (kind := stage_class(self.tables[name], self.plugins)):
            raise InputError(
                f"{self.place(name, 'objective')}: should be module:Name or one of "
                f"{', '.join(OBJECTIVES)}, not {self.tables[name].get('objective')!r}."
            )
        defaults = kind.defaults(task.goal)
        for offered in (task.stage_defaults, of_model):
            for group in kind.groups:
                defaults |= offered.get(group, {})
        return self._checked(
            kind, name, {k: v for k, v in defaults.items() if k in kind.model_fields}
        )

    def _for_task(self, name: str, section: Any, task: Task) -> Any:
        try:
            return section.for_task(task)
        except ValueError as error:
            raise InputError(f"{self.place(name, str(error).split()[0])}: {error}.") from None

    def _checked(self, kind: type[Settings], name: str, defaults: dict[str, Any]) -> Any:
        values = defaults | self.tables[name]
        for key, default in defaults.items():
            if (name, key) in self.extended and isinstance(default, dict):
                values[key] = default | values[key]
        return kind.checked(values, lambda key: self.place(name, key))
