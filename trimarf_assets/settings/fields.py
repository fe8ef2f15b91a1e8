"""The user's own fields: questions about each object, whose answers become columns of `captions`."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trimarf_assets.digest import digest
from trimarf_assets.reserved import RESERVED
from trimarf_assets.settings.section import Section

Kind = Literal["list", "boolean", "number", "text"]

OTHER = "other"
MOST_FIELDS, MOST_VALUES = 64, 2_000
LONGEST_TEXT = 2_000

_TRUTHS = {"yes": "true", "true": "true", "no": "false", "false": "false"}
_YES_OR_NO = re.compile(r"(?:is|are|was|were|does|do|did|has|have|can|could|would|will|should)\b", re.I)
_AMOUNT = re.compile(r"how (?:many|much|tall|high|wide|long|deep|heavy)\b", re.I)
_NUMBER = re.compile(r"(?:about |~)?([-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)(?: ?[^\d\s,.]+)?")
"""It may have a unit. A range, or a decimal comma, is no one number."""


class UserField(Section):
    question: str | None = Field(default=None, min_length=1, max_length=LONGEST_TEXT)
    """What is asked about each object. A closed list can do without."""
    values: tuple[str, ...] = Field(default=(), max_length=MOST_VALUES)
    """A closed list of answers. One may be explained after a colon, as in `seat: chairs and sofas`."""
    type: Literal["boolean", "number", "text"] | None = None
    """Of a field without `values`. Null goes by the question: "Is it…", "How many…", or else text."""
    other: bool = True
    """Whether a closed list also has the answer `other`."""

    @model_validator(mode="before")
    @classmethod
    def _in_short(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"question": given}
        return {"values": given} if isinstance(given, list) else given

    @field_validator("values", mode="before")
    @classmethod
    def _as_lines(cls, given: Any) -> Any:
        """YAML reads `seat: chairs` as a mapping. A text lists one value a line, or has commas between."""
        if isinstance(given, str):
            given = [line for line in re.split("\n" if "\n" in given else ",", given) if line.strip()]
        lines = []
        for item in given if isinstance(given, list | tuple) else [given] if given else []:
            for value, meaning in item.items() if isinstance(item, Mapping) else [(item, None)]:
                if not isinstance(value, str) or not isinstance(meaning, str | None) or not value.strip():
                    raise ValueError("each must be a word or a phrase, and not empty, null or a list")
                lines.append(" ".join((f"{value}: {meaning}" if meaning else value).split()))
        return lines

    @field_validator("type", mode="before")
    @classmethod
    def _by_any_name(cls, given: Any) -> Any:
        names = {"bool": "boolean", "int": "number", "integer": "number", "float": "number", "string": "text"}
        return names.get(given, given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (self.question or self.values):
            raise ValueError("a field needs `values`, a `question`, or both")
        if self.values and self.type and self.type != self.kind and self.type != "text":
            raise ValueError(f"a closed list is stored as text, so it can't have the type {self.type}")
        seen = set()
        for value in (line.partition(": ")[0] for line in self.values):
            if _folded(value) in seen:
                raise ValueError(f"{value!r} is listed twice")
            seen.add(_folded(value))
        if self.kind == "list" and len(self.choices) < 2:
            raise ValueError("a closed list needs two values, of which `other` may be one")
        return self

    @property
    def kind(self) -> Kind:
        if self.values:
            is_truth = len(self.values) == 2 and {_TRUTHS.get(v.lower()) for v in self.values} == {
                "true",
                "false",
            }
            return "boolean" if is_truth else "list"
        question = (self.question or "").strip()
        return self.type or (
            "boolean" if _YES_OR_NO.match(question) else "number" if _AMOUNT.match(question) else "text"
        )

    @property
    def meanings(self) -> dict[str, str]:
        """Each answer of a closed list, `other` included, with what the user said of it."""
        listed = dict(line.partition(": ")[::2] for line in self.values if self.kind == "list")
        lacks_other = listed and self.other and OTHER not in map(_folded, listed)
        return listed | ({OTHER: ""} if lacks_other else {})

    @property
    def choices(self) -> list[str]:
        return list(self.meanings)

    @property
    def digest(self) -> str:
        """An answer holds for as long as this stays."""
        return digest([self.kind, self.without("type")])[:16]

    def asking(self, name: str) -> str:
        about = name.replace("_", " ").strip()
        if self.kind == "boolean":
            return self.question or (f"{about}?" if _YES_OR_NO.match(about) else f"Is it {about}?")
        return self.question or f"Which {about} fits it best?"

    def read(self, answer: object) -> str | None:
        """What a VLM or a person gave, as the text that is stored. None where it does not fit the field."""
        if not isinstance(answer, str | int | float):
            return None
        # JSON can spell half a character, and a NUL, which no table holds.
        text = " ".join(str(answer).encode(errors="replace").decode().replace("\0", " ").split())
        if self.kind == "list":
            listed = {_folded(value): value for value in self.choices}
            return listed.get(_folded(text)) or listed.get(_folded(text.partition(": ")[0]))
        if self.kind == "boolean":
            return _TRUTHS.get(re.split(r"[.,!]", text.lower())[0])
        if self.kind == "number":
            found = _NUMBER.fullmatch(text.lower().removesuffix("."))
            number = float(found[1].replace(",", "")) if found else math.nan
            return repr(number).removesuffix(".0") if math.isfinite(number) else None
        return text[:LONGEST_TEXT] or None

    def typed(self, stored: str | None) -> str | bool | float | None:
        if stored is None or self.kind in ("list", "text"):
            return stored
        return stored == "true" if self.kind == "boolean" else float(stored)


def checked_fields(given: Any) -> Any:
    """Without those set to null, which is how a field is removed."""
    if not isinstance(given, Mapping):
        return given or {}
    fields = {name: field for name, field in given.items() if field is not None}
    if len(fields) > MOST_FIELDS:
        raise ValueError(f"a lake can have {MOST_FIELDS} fields at most")
    seen = set()
    for name in fields:
        if not re.fullmatch(r"[^\W\d]\w{0,62}", name):
            raise ValueError(
                f"{name!r} can't name a column: begin with a letter, and use letters, digits and _"
            )
        if name.lower() in RESERVED:
            raise ValueError(
                f"the lake has a column {name} of its own. Choose another name, such as my_{name}"
            )
        if name.lower() in seen:
            raise ValueError(f"{name} differs from another field only in its capitals, which SQL ignores")
        seen.add(name.lower())
    return fields


def _folded(value: str) -> str:
    return value.casefold().replace("_", " ").strip(" .\"'") or value
