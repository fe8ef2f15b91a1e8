"""The form that a strong VLM fills in, and reading it from a reply in JSON or in plain prose."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from trimarf_assets.agents.words import one_line, whole_sentences, words
from trimarf_assets.lake.traits import CORRECTABLE
from trimarf_assets.models.vlm import Sample
from trimarf_assets.settings.fields import UserField
from trimarf_assets.settings.method import Method
from trimarf_assets.shipped import prompt

# The longest comes last, so that a reply that is cut off loses only that.
_TEXTS, _LISTS = ("name", "caption", "english_gist", "short_caption"), ("colors", "materials", "tags")
_FIELDS = {
    **{key: {"type": "string"} for key in _TEXTS},
    **{key: {"type": "array", "items": {"type": "string"}} for key in _LISTS},
    "long_caption": {"type": "string"},
}
ALWAYS_ASKED = {
    name: UserField(question=meaning, type="number" if name == "quality" else "boolean")
    for name, meaning in CORRECTABLE.items()
}
"""Questions that go with every caption, beside the user's. No fingerprint holds them."""
_KINDS = {
    "boolean": ("true or false", "boolean"),
    "number": ("a number, or null if the pictures can't tell", ["number", "null"]),
    "text": ("a short text, or null if the pictures can't tell", ["string", "null"]),
}
_LONGEST_ENUM = 250
"""OpenAI limits the length of the values in a longer one. Without it the question still lists them."""
_KEY_TOKENS, _TEXT_TOKENS, _WRAPPING_TOKENS = 32, 160, 32
_JSON_START = re.compile(r"""\{\s*(?:["']|$)""")


@dataclass(frozen=True)
class Form:
    """A field is None where the VLM left it out."""

    caption: str
    name: str | None = None
    english_gist: str | None = None
    short_caption: str | None = None
    colors: list[str] | None = None
    materials: list[str] | None = None
    tags: list[str] | None = None
    long_caption: str | None = None
    cut_off: bool = False
    """Whether the caption itself ran into the token limit."""


def beside_the_caption(settings: Method) -> tuple[dict[str, UserField], str]:
    """The fields that are asked with a caption, and what they add to its prompt."""
    fields = ALWAYS_ASKED | settings.fields
    return fields, f"\n\n{prompt('structured_fields')}\n\n{questions(fields)}"


def schema(fields: Mapping[str, UserField], with_captions: bool = True) -> str:
    def of(field: UserField) -> dict[str, Any]:
        if field.kind != "list":
            return {"type": _KINDS[field.kind][1]}
        return {"type": "string"} | ({"enum": field.choices} if len(field.choices) <= _LONGEST_ENUM else {})

    keys = (_FIELDS if with_captions else {}) | {name: of(field) for name, field in fields.items()}
    return json.dumps(
        {"type": "object", "properties": keys, "required": list(keys), "additionalProperties": False}
    )


def questions(fields: Mapping[str, UserField]) -> str:
    """A line for each, as the prompts list their keys."""

    def answer(field: UserField) -> str:
        listed = (
            f'"{value}" ({meaning})' if meaning else f'"{value}"' for value, meaning in field.meanings.items()
        )
        return f"one of {', '.join(listed)}" if field.kind == "list" else _KINDS[field.kind][0]

    return "\n".join(
        f'"{name}": {field.asking(name)} Give {answer(field)}.' for name, field in fields.items()
    )


def tokens_for(fields: Mapping[str, UserField]) -> int:
    """The most that their answers take."""
    each = [_KEY_TOKENS + _TEXT_TOKENS * (field.kind == "text") for field in fields.values()]
    return sum(each, _WRAPPING_TOKENS) if each else 0


def read_answers(answer: Sample, fields: Mapping[str, UserField]) -> dict[str, str | None]:
    """By field. None where the VLM said that it can't tell. An answer that does not fit is left out."""
    given = _keys_of(answer) or {}
    said = {name: given[name.lower()] for name in fields if name.lower() in given}
    read = {name: fields[name].read(value) for name, value in said.items()}
    return {name: value for name, value in read.items() if value or said[name] in (None, "")}


def stored_answers(answer: Sample, fields: Mapping[str, UserField]) -> str | None:
    """For `candidate_captions.answers`. Each has its field's digest, as the field may change later."""
    found = {name: [fields[name].digest, value] for name, value in read_answers(answer, fields).items()}
    return json.dumps(found, ensure_ascii=False) if found else None


def answers_in(
    candidates: Iterable[Mapping[str, Any]], fields: Mapping[str, UserField]
) -> dict[str, str | None]:
    """What came with an object's caption, of these fields as they now are."""
    return {
        name: value
        for candidate in candidates
        for name, (digest, value) in json.loads(candidate["answers"] or "{}").items()
        if name in fields and fields[name].digest == digest
    }


def read_form(answer: Sample) -> Form | None:
    """None where the answer holds no caption. Prose is the caption, and fills no other field."""
    if (given := _keys_of(answer)) is None:
        caption = whole_sentences(answer.text, answer.cut_off)
        return Form(caption, cut_off=answer.cut_off) if words(caption) else None
    fields: dict[str, Any] = {key: (_list if key in _LISTS else _text)(given.get(key)) for key in _FIELDS}
    return Form(**fields) if fields["caption"] else None


def _keys_of(answer: Sample) -> dict[str, Any] | None:
    """In lower case. None where the answer is prose."""
    if not (start := _JSON_START.search(answer.text)):
        return None
    return {key.lower(): value for key, value in _whole_fields(answer.text[start.start() :]).items()}


def _whole_fields(text: str) -> dict[str, Any]:
    """Of the JSON object that the text starts with. Where that breaks off, the field at the break is lost."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text)[0]
    with suppress(ValueError):
        return dict(list(from_json(text, allow_partial="trailing-strings").items())[:-1])
    return {}


def _text(value: Any) -> str | None:
    if not isinstance(value, str) or not words(value):
        return None
    return one_line(value.encode(errors="replace").decode())  # JSON can spell half a character


def _list(value: Any) -> list[str] | None:
    if isinstance(value, str):
        value = value.split(",")
    return list(dict.fromkeys(filter(None, map(_text, value)))) if isinstance(value, list) else None
