"""What a cell holds: a text, an id, a list or the turns of a chat. Structure is never text."""

import ast
import json
import re
import warnings
from typing import Any

from seqcritic.errors import BadRow, InputError
from seqcritic.formats.example import SPLIT_NAMES, Id, Turn

MAX_CHARACTERS = 20_000

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can spell one.
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})(?:\.0)?")
_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_LIST_OF_TEXTS = re.compile(rf"\[\s*(?:{_QUOTED}\s*,?\s*)++\]")
_ROLES = {"human": "user", "gpt": "assistant"}  # ShareGPT's and LLaVA's names for them.
_PHOTO_MARK = "<image>"


def checked_text(text: str, place: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{place}: a text of {len(text):,} characters is past the limit of "
            f"{MAX_CHARACTERS:,}. Shorten it, or look for a lost line break."
        )
    if not text.isascii() and _HALF_CHARACTER.search(text):
        raise BadRow(f"{place}: holds half of a character, as a cut emoji leaves. Delete that.")
    return text.strip()


def as_id(text: str) -> Id:
    """`42` is the same id as text, as a number or as pandas' `42.0`; `007` stays as typed."""
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(text)) else text


def identifier(row: dict[str, Any], key: str, place: str) -> Id:
    if type(value := row.get(key)) is int:
        return value
    value = unpacked(value)
    if isinstance(value, list) and len(value) > 1:
        raise InputError(
            f"{place}: {key} names {len(value)} photos for one item, and a model reads one. Keep "
            "one in each row, or give each photo a row of its own."
        )
    value = value[0] if isinstance(value, list) and value else value
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, str) and value.strip():
        return as_id(checked_text(value, place))
    raise BadRow(f"{place}: {key!r} is missing, empty or not a name. Fill it in.")


def split_named(value: Any, place: str) -> str | None:
    if value in (None, ""):
        return None
    if (split := SPLIT_NAMES.get(str(value).strip().lower())) is None:
        raise BadRow(f"{place}: unknown split {value!r}. Use train, val or test.")
    return split


def unpacked(cell: Any) -> Any:
    """A list of texts or objects that pandas, NumPy or JSON spelled out, as a list again."""
    if not (isinstance(cell, str) and cell.startswith("[") and cell.endswith("]")):
        return cell
    if not (_LIST_OF_TEXTS.fullmatch(cell) or cell == "[]" or cell[1:].lstrip().startswith("{")):
        return cell
    for parse in (json.loads, _python_list):
        try:
            found = parse(cell)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return found if isinstance(found, list) else cell
    return cell


def _python_list(cell: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Of unknown escapes.
        if _LIST_OF_TEXTS.fullmatch(cell):  # NumPy leaves out the commas.
            return [ast.literal_eval(text) for text in re.findall(_QUOTED, cell)]
        return ast.literal_eval(cell.replace("}\n {", "}, {"))


def turns_of(cell: Any, place: str) -> list[Turn] | None:
    """None for a cell that is no chat."""
    if not (isinstance(cell, list) and cell and _is_turn(cell[0])):
        return None
    turns = []
    for item in cell:
        if not _is_turn(item):
            raise BadRow(f"{place}: a turn needs a role and its content. Correct the row.")
        role, said = str(item.get("role", item.get("from"))), item.get("content", item.get("value"))
        if isinstance(said, list) and all(isinstance(part, dict) for part in said):
            said = "".join(str(part.get("text") or "") for part in said)
        if not isinstance(said, str) or item.get("tool_calls"):
            raise BadRow(f"{place}: a turn holds something other than text. Delete the row.")
        checked_text(said, place)
        role = role.strip().lower()
        turns.append(Turn(_ROLES.get(role, role), said))
    return turns


def _is_turn(item: Any) -> bool:
    return isinstance(item, dict) and (
        {"role", "content"} <= item.keys() or {"from", "value"} <= item.keys()
    )


def asked_and_answered(turns: list[Turn]) -> tuple[list[Turn], str]:
    """The assistant's last turn is the reference, and all before it the prompt."""
    if turns[-1].role == "assistant":
        return turns[:-1], turns[-1].content.strip()
    return turns, ""


def answer_and_question(turns: list[Turn], place: str) -> tuple[str, str]:
    """Of a chat whose input is in another column."""
    asked, answer = asked_and_answered(turns)
    if any(turn.role == "assistant" for turn in asked):
        raise InputError(
            f"{place}: this chat has several answers, and the row has one input. Keep one question "
            "and its answer in each row."
        )
    question = "\n".join(turn.content for turn in asked if turn.role == "user")
    return answer, question.replace(_PHOTO_MARK, "").strip()


def texts_of(cell: Any, place: str) -> list[str]:
    """One text, or each of a list. An empty cell gives an empty text."""
    if isinstance(cell, str):
        return [checked_text(cell, place)]
    texts = []
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, dict):
            tokens = item.get("tokens")
            joined = " ".join(map(str, tokens)) if isinstance(tokens, list) else item
            item = item.get("raw", item.get("caption", joined))
        if isinstance(item, list) and all(isinstance(word, str) for word in item):
            item = " ".join(item)
        if isinstance(item, bool | list | dict | bytes):
            raise BadRow(f"{place}: expected text, found a {type(item).__name__}. Correct it.")
        missing = item is None or item != item  # pandas writes NaN for it.
        texts.append(checked_text("" if missing else str(item), place))
    return texts
