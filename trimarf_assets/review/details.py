"""An object's traits and fields, and people's corrections of them."""

import uuid
from collections.abc import Sequence
from typing import Literal

from trimarf_assets.agents.forms import ALWAYS_ASKED
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.review_tables import CORRECTIONS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.review.commits import GONE, Recorded, commit, now_after
from trimarf_assets.review.evidence import OneObject
from trimarf_assets.review.listing import Text
from trimarf_assets.settings.fields import UserField

_SHOWN_TRAITS = "round(quality, 2) AS quality, COLUMNS('^(is|has)_'), faces, round(size_m, 3) AS size_m"
_WANTED = {"number": "a number", "boolean": "yes or no", "list": "one of its values", "text": "a text"}


class Correction(OneObject):
    kind: Literal["trait", "field"]
    name: Text
    value: Text | None
    """None goes back to the models' answer."""
    replaces: Text | None
    """The correction that the reviewer saw, if any."""


def details(lake: Lake, wanted: OneObject) -> list[dict]:
    """Values are texts, as corrections are. A measured one has no `meaning`, and can't be corrected."""
    db, own = query.connect(lake, [wanted.batch]), among("object_id", [wanted.object_id])
    traits = query.rows(
        db, f"SELECT COLUMNS(*)::VARCHAR FROM (SELECT {_SHOWN_TRAITS} FROM traits WHERE {own})"
    )
    answers = dict(db.execute(f"SELECT field, value FROM stg_answers WHERE {own}").fetchall())
    made = {(row["kind"], row["name"]): row for row in query.rows(db, f"FROM stg_corrections WHERE {own}")}

    def detail(kind: str, name: str, value: str | None, form: UserField | None) -> dict:
        correction = made.get((kind, name), {})
        return {
            "kind": kind,
            "name": name,
            "value": value,
            "type": form.kind if form else "boolean" if value in ("true", "false") else "number",
            "choices": form.choices if form else [],
            "meaning": form and form.asking(name),
            "corrected": correction.get("value"),
            "reviewer": correction.get("reviewer"),
        }

    return [
        *(detail("field", name, answers.get(name), form) for name, form in lake.settings().fields.items()),
        *(
            detail("trait", name, value, ALWAYS_ASKED.get(name))
            for row in traits
            for name, value in row.items()
        ),
    ]


def with_fields(lake: Lake, rows: list[dict]) -> list[dict]:
    """A listing's rows, each with the `fields` that its card shows: those that have an answer."""
    forms, answers = lake.settings().fields, {}
    if forms and rows:
        db = query.connect(lake, {row["batch"] for row in rows})
        found = query.rows(db, f"FROM stg_answers WHERE {among('object_id', [r['object_id'] for r in rows])}")
        answers = {(each["object_id"], each["field"]): each["value"] for each in found}

    def fields(object_id: str) -> list[dict]:
        values = ((name, form, answers.get((object_id, name))) for name, form in forms.items())
        return [{"name": name, "type": form.kind, "value": value} for name, form, value in values if value]

    return [row | {"fields": fields(row["object_id"])} for row in rows]


def correct(lake: Lake, reviewer: str, corrections: Sequence[Correction]) -> Recorded:
    """In one commit. An object gets all of its corrections or, if one is in conflict, none."""
    forms = {"trait": ALWAYS_ASKED, "field": lake.settings().fields}
    chosen = among("object_id", {each.object_id for each in corrections})
    conflicts: dict[str, str] = {}

    def checked() -> list[dict]:
        db = query.connect(lake, {each.batch for each in corrections})
        contents = dict(db.execute(f"SELECT object_id, content_hash FROM objects WHERE {chosen}").fetchall())
        past = query.rows(db, f"FROM review_corrections WHERE {chosen} ORDER BY corrected_at, correction_id")
        last = {(row["object_id"], row["content_hash"], row["kind"], row["name"]): row for row in past}
        conflicts.clear()
        rows = []
        for each in corrections:
            if (form := forms[each.kind].get(each.name)) is None:
                raise TrimarfError(f"The lake has no {each.kind} {each.name} that can be corrected.")
            now = last.get((each.object_id, each.content_hash, each.kind, each.name), {})
            value = _stored(each, form)
            if contents.get(each.object_id) != each.content_hash:
                conflicts[each.object_id] = GONE
            elif now.get("value") == value:
                continue
            elif now.get("value") not in (each.replaces, form.read(each.replaces) or each.replaces):
                conflicts[each.object_id] = (
                    f"{now.get('reviewer', 'Someone')} has since corrected {each.name}."
                )
            else:
                when = now_after(now.get("corrected_at"))
                own = {"correction_id": uuid.uuid4().hex, "reviewer": reviewer, "corrected_at": when}
                rows.append(each.model_dump() | own | {"value": value})
        return [row for row in rows if row["object_id"] not in conflicts]

    return Recorded(commit(lake, CORRECTIONS, checked), conflicts)


def _stored(correction: Correction, form: UserField) -> str | None:
    if correction.value is None:
        return None
    if (value := form.read(correction.value)) is None:
        raise TrimarfError(f"{correction.name} must be {_WANTED[form.kind]}.")
    if form is ALWAYS_ASKED["quality"] and not 0 <= float(value) <= 1:
        raise TrimarfError("quality runs from 0 to 1.")
    return value
