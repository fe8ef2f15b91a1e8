"""The form that a strong VLM fills in, and reading it from a reply in JSON or in plain prose."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from trimarf_assets.agents.words import one_line, whole_sentences, words
from trimarf_assets.models.vlm import Sample

# The longest comes last, so that a reply that is cut off loses only that.
_TEXTS, _LISTS = ("name", "caption", "english_gist", "short_caption"), ("colors", "materials", "tags")
_FIELDS = {
    **{key: {"type": "string"} for key in _TEXTS},
    **{key: {"type": "array", "items": {"type": "string"}} for key in _LISTS},
    "long_caption": {"type": "string"},
}
SCHEMA = json.dumps(
    {"type": "object", "properties": _FIELDS, "required": list(_FIELDS), "additionalProperties": False}
)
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


def read_form(answer: Sample) -> Form | None:
    """None where the answer holds no caption. Prose is the caption, and fills no other field."""
    if not (start := _JSON_START.search(answer.text)):
        caption = whole_sentences(answer.text, answer.cut_off)
        return Form(caption, cut_off=answer.cut_off) if words(caption) else None
    given = {key.lower(): value for key, value in _whole_fields(answer.text[start.start() :]).items()}
    fields: dict[str, Any] = {key: (_list if key in _LISTS else _text)(given.get(key)) for key in _FIELDS}
    return Form(**fields) if fields["caption"] else None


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
