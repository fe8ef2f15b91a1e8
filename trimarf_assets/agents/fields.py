"""Answering the user's fields: by a strong VLM where there is one, and else by the encoders."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from trimarf_assets.agents import forms
from trimarf_assets.agents.dialogue import fill
from trimarf_assets.agents.sorting import Evidence, chances
from trimarf_assets.agents.structured import showing
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.digest import digest
from trimarf_assets.models import Models
from trimarf_assets.models.vlm import Chat, Usage
from trimarf_assets.settings import Settings
from trimarf_assets.settings.fields import UserField
from trimarf_assets.shipped import prompt

Answers = dict[str, Row]
"""One object's rows of `field_answers`, by field."""

_SPENT = tuple(asdict(Usage()))


def answers(objects: Sequence[Subject], settings: Settings, models: Models) -> list[list[Row]]:
    """Each object's rows, one a field. The encoders stand in where a VLM gives no answer that fits."""
    fields = settings.fields
    found = _by_vlm(objects, settings, models) if settings.has_strong_vlm else [Answers() for _ in objects]
    for name, field in fields.items():
        rows = [own.setdefault(name, {}) for own in found]
        left = [
            (subject, row) for subject, row in zip(objects, rows, strict=True) if "answered_by" not in row
        ]
        if field.kind in ("number", "text"):
            for _, row in left:
                row["unanswered"] = "unfit_reply" if settings.has_strong_vlm else "needs_a_strong_vlm"
        elif left:
            likely = chances(name, field, [_evidence(subject) for subject, _ in left], models)
            for (_, row), own in zip(left, likely, strict=True):
                best = max(own, key=own.__getitem__)
                row |= {"value": best, "certainty": own[best], "answered_by": "encoders"}
    return [
        [own[name] | {"field": name, "field_digest": field.digest} for name, field in fields.items()]
        for own in found
    ]


def _evidence(subject: Subject) -> Evidence:
    (gated,) = subject.rows("gated_captions")
    return Evidence(subject.view_embeddings(), gated["name"], gated["gist"] or gated["caption"])


def _by_vlm(objects: Sequence[Subject], settings: Settings, models: Models) -> list[Answers]:
    """It is asked once for each object, and only about the fields that it has not been asked before."""
    shown = {subject: _shown(subject, settings) for subject in objects}
    found = {subject: _known(subject, settings, shown[subject]) for subject in objects}
    asked = {
        subject: left
        for subject, own in found.items()
        if (left := {name: field for name, field in settings.fields.items() if name not in own})
    }
    chats = [_chat(subject, fields, settings) for subject, fields in asked.items()]
    for (subject, fields), reply in zip(asked.items(), models.vlm.reply(chats) if chats else [], strict=True):
        given = forms.read_answers(reply.samples[0], fields) if reply.samples else {}
        found[subject] |= {name: _row(given[name]) if name in given else {} for name in fields}
        found[subject][next(iter(fields))] |= asdict(reply.usage)
    return [{name: row | {"shown": shown[s]} for name, row in own.items()} for s, own in found.items()]


def _shown(subject: Subject, settings: Settings) -> str:
    version = settings.versions.get("field_answers")
    return digest([settings.vlm.identity(), settings.language, version, list(subject.images().values())])


def _known(subject: Subject, settings: Settings, shown: str) -> Answers:
    """What the VLM said with the caption, or when this stage last ran."""
    known = {
        name: _row(value)
        for name, value in forms.answers_in(subject.rows("candidate_captions"), settings.fields).items()
    }
    for row in subject.rows("field_answers"):
        field = settings.fields.get(row["field"])
        if field and (row["field_digest"], row["shown"]) == (field.digest, shown):
            said = _row(row["value"]) if row["answered_by"] == "vlm" else {}
            known[row["field"]] = said | {column: row[column] for column in _SPENT}
    return known


def _row(value: str | None) -> Row:
    return {"value": value, "answered_by": "vlm", "unanswered": None if value else "cannot_tell"}


def _chat(subject: Subject, fields: Mapping[str, UserField], settings: Settings) -> Chat:
    _, images, about = showing(subject, settings)
    request = f"{fill(prompt('fields'), about)}\n\n{forms.questions(fields)}"
    seed, schema = subject.seed("fields"), forms.schema(fields, with_captions=False)
    return Chat(images, (request,), seed, max_tokens=forms.tokens_for(fields), schema=schema)
