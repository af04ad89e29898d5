"""The base of all settings: each one is applied or refused, never ignored."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    PydanticSchemaGenerationError,
    TypeAdapter,
    ValidationError,
    create_model,
    model_validator,
)

from seqcritic.errors import InputError
from seqcritic.plugins import Plugins, is_plugin


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise UnknownKey(key, cls.model_fields)
        return values

    @classmethod
    def checked(cls, values: Any, place: Callable[[str], str] = lambda key: key) -> Self:
        """Validate, or raise one InputError. `place` says where a key was set."""
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            # Of a union's branches, the one that got furthest is the one that the user meant.
            error = max(failure.errors(), key=lambda error: len(error["loc"]))
            cause = error.get("ctx", {}).get("error")
            key = str(error["loc"][0]) if error["loc"] else getattr(cause, "key", "")
            message = cause or f"{error['msg']}, not {error['input']!r}"
            if error["type"] == "missing":
                message = f"needs a value for {error['loc'][-1]}"
            where = f"{place(key)}: " if place(key) else ""
            raise InputError(f"{where}{str(message).rstrip('.')}.".replace("?.", "?")) from None

    def changed(self, **changes: Any) -> Self:
        """A copy, with values that need no checking."""
        return self.model_copy(update=changes)

    def only_for(
        self, choice: str, defaults: Mapping[str, Any], among: Iterable[str]
    ) -> dict[str, Any]:
        """The `defaults` of the keys that `choice` reads and that are unset. Refuses the others."""
        unset = {}
        for key in sorted(among):
            if key not in defaults and getattr(self, key) is not None:
                raise ValueError(f"{key} has no effect on {choice}. Leave it out")
            if key in defaults and getattr(self, key) is None:
                unset[key] = defaults[key]
        return unset

    def _completed(self, values: Mapping[str, Any]) -> Self:
        """For validators alone: nobody holds the object yet."""
        vars(self).update(values)
        return self


class Pluggable(Settings):
    """One key may name a user's class, whose constructor's parameters then become keys too."""

    plugin_key: ClassVar[str] = ""
    plugin_base: ClassVar[type] = object
    supplied: ClassVar[tuple[str, ...]] = ()  # Parameters that we fill in.
    plugin: ClassVar[Any] = None  # Stays None in a stored run's recipe, which imports nothing.
    parameters: ClassVar[Collection[str]] = ()

    @classmethod
    def for_table(cls, table: Mapping[str, Any], plugins: Plugins | None) -> type[Self]:
        if not is_plugin(name := table.get(cls.plugin_key, "")):
            return cls
        if plugins is None:
            keys: dict[str, Any] = {k: (Any, ...) for k in table if k not in cls.model_fields}
            return create_model(cls.__name__, __base__=cls, **keys)
        plugin = plugins.find(name)
        if not (isinstance(plugin, type) and issubclass(plugin, cls.plugin_base)):
            raise InputError(f"{name}: give a class that derives from {cls.plugin_base.__name__}.")
        named = parameters_of(plugin)
        fields = {n: _field(named[n]) for n in named if n not in (*cls.model_fields, *cls.supplied)}
        keys = {key: field for key, field in fields.items() if field}
        if taken := [key for key in keys if hasattr(cls, key) or key.startswith("_")]:
            raise InputError(f"{name}: {taken[0]} cannot be a recipe key. Rename that parameter.")
        kind = create_model(cls.__name__, __base__=cls, **keys)
        kind.plugin, kind.parameters = plugin, [n for n in named if fields.get(n, True)]
        return kind

    def build_plugin(self, **supplied: Callable[[], Any]) -> Any:
        """Only what its constructor asks for is made."""
        values = {k: supplied[k]() if k in supplied else getattr(self, k) for k in self.parameters}
        return self.plugin(**{k: v for k, v in values.items() if v is not None or k in supplied})


def parameters_of(plugin: type) -> dict[str, inspect.Parameter]:
    """Its constructor's and, for as long as one passes on **keywords, its bases'."""
    named: dict[str, inspect.Parameter] = {}
    for base in (base for base in plugin.__mro__ if "__init__" in vars(base)):
        # An annotation may name what is imported only for type checkers.
        signature = inspect.signature(vars(base)["__init__"], annotation_format=Format.FORWARDREF)
        _, *listed = signature.parameters.values()
        starred = {p.kind for p in listed} & {inspect.Parameter.VAR_KEYWORD}
        named = {p.name: p for p in listed if p.kind not in (p.VAR_POSITIONAL, *starred)} | named
        if not starred:
            break
    return named


def _field(parameter: inspect.Parameter) -> tuple[Any, Any] | None:
    """None for a parameter that takes objects, which no recipe can hold."""
    kind, default = parameter.annotation, parameter.default
    if kind is parameter.empty or isinstance(kind, str):
        kind = Any
    try:
        kind = kind if TypeAdapter(kind).pydantic_complete else Any
    except PydanticSchemaGenerationError:
        return (Any, ...) if default is parameter.empty else None
    if default is parameter.empty:
        return kind, ...
    # A default that TOML cannot hold is left to the constructor.
    return kind, default if isinstance(default, str | int | float) else None


class UnknownKey(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        close = get_close_matches(key, list(known), n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"Use one of {', '.join(known)}."
        super().__init__(f"unknown key {key!r}. {remedy}")
        self.key = key
