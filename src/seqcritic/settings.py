"""The base of all settings: each one is applied or refused, never ignored."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from seqcritic.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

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

    def only_for(self, choice: str, defaults: Mapping[str, Any], among: Iterable[str]) -> None:
        """Fill in the keys that `choice` reads, and refuse the others `among` them."""
        for key in sorted(among):
            if key not in defaults and getattr(self, key) is not None:
                raise ValueError(f"{key} has no effect on {choice}. Leave it out")
            if key in defaults and getattr(self, key) is None:
                setattr(self, key, defaults[key])


class UnknownKey(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        close = get_close_matches(key, list(known), n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"Use one of {', '.join(known)}."
        super().__init__(f"unknown key {key!r}. {remedy}")
        self.key = key
