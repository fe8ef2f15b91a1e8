"""Answering the user's fields: by a strong VLM where there is one, and else by the small models."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from trimarf_assets.agents import forms
from trimarf_assets.agents.dialogue import fill
from trimarf_assets.agents.sorting import chances
from trimarf_assets.agents.structured import showing
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.agents.yes_or_no import chances_of_yes
from trimarf_assets.digest import digest
from trimarf_assets.models import Models
from trimarf_assets.models.vlm import Chat, Usage
from trimarf_assets.settings import Settings
from trimarf_assets.settings.fields import UserField
from trimarf_assets.shipped import prompt

Answers = dict[str, Row]
"""One object's rows of `field_answers`, by field."""

_SPENT = tuple(asdict(Usage()))
_KEPT = ("value", "certainty", "answered_by", "unanswered", *_SPENT)


def answers(objects: Sequence[Subject], settings: Settings, models: Models) -> list[list[Row]]:
    """Each object's rows, one a field. No VLM is asked what it has been asked before."""
    fields = settings.fields
    shown = {subject: _shown(subject, settings) for subject in objects}
    found = {subject: _known(subject, settings, shown[subject]) for subject in objects}
    (_fill_in_forms if settings.has_strong_vlm else _judge)(found, settings, models)
    why = "unfit_reply" if settings.has_strong_vlm else "needs_a_strong_vlm"
    for name, field in fields.items():
        rows = {subject: own.setdefault(name, {}) for subject, own in found.items()}
        left = [subject for subject, row in rows.items() if not row.get("answered_by")]
        # The encoders also stand in for a strong VLM that gave none of the values.
        if left and field.kind == "list":
            for subject, own in zip(left, chances(field, left, models), strict=True):
                rows[subject] |= _estimate(field.choices[own.argmax()], float(own.max()))
        else:
            for subject in left:
                rows[subject]["unanswered"] = why
    return [
        [
            own[name] | {"field": name, "field_digest": fields[name].digest, "shown": shown[subject]}
            for name in fields
        ]
        for subject, own in found.items()
    ]


def _fill_in_forms(found: Mapping[Subject, Answers], settings: Settings, models: Models) -> None:
    """One request for each object that has fields left."""
    asked = _left(found, settings.fields)
    chats = [_chat(subject, fields, settings) for subject, fields in asked.items()]
    for (subject, fields), reply in zip(asked.items(), models.vlm.reply(chats) if chats else [], strict=True):
        given = forms.read_answers(reply.samples[0], fields) if reply.samples else {}
        found[subject].update({name: _row(given[name]) if name in given else {} for name in fields})
        found[subject][next(iter(fields))] |= asdict(reply.usage)


def _judge(found: Mapping[Subject, Answers], settings: Settings, models: Models) -> None:
    asked = _left(found, {name: field for name, field in settings.fields.items() if field.kind == "boolean"})
    questions = {subject: [own[name].asking(name) for name in own] for subject, own in asked.items()}
    for subject, judged in chances_of_yes(questions, models).items() if questions else ():
        for name, (yes, usage) in zip(asked[subject], judged, strict=True):
            found[subject][name] = _estimate("true" if yes > 0.5 else "false", max(yes, 1 - yes)) | asdict(
                usage
            )


def _left(
    found: Mapping[Subject, Answers], fields: Mapping[str, UserField]
) -> dict[Subject, dict[str, UserField]]:
    return {
        subject: left
        for subject, own in found.items()
        if (left := {name: field for name, field in fields.items() if name not in own})
    }


def _shown(subject: Subject, settings: Settings) -> str:
    (gated,) = subject.rows("gated_captions")
    beside = [gated["name"], gated["caption"], settings.image_text.identity(), settings.sentence.identity()]
    about = settings.language if settings.has_strong_vlm else beside
    version = settings.versions.get("field_answers")
    return digest([settings.vlm.identity(), version, list(subject.images().values()), about])


def _known(subject: Subject, settings: Settings, shown: str) -> Answers:
    """What a VLM said with the caption, or when this stage last ran. Sorting is cheap, and is done again."""
    given = forms.answers_in(subject.rows("candidate_captions"), settings.fields)
    known = {name: _row(value) for name, value in given.items()}
    for row in subject.rows("field_answers"):
        field = settings.fields.get(row["field"])
        if field and (row["field_digest"], row["shown"]) == (field.digest, shown):
            is_sorted = field.kind == "list" and row["answered_by"] != "vlm"
            known[row["field"]] = {column: row[column] for column in (_SPENT if is_sorted else _KEPT)}
    return known


def _estimate(value: str, certainty: float) -> Row:
    return {"value": value, "certainty": certainty, "answered_by": "small_models"}


def _row(value: str | None) -> Row:
    return {"value": value, "answered_by": "vlm", "unanswered": None if value else "cannot_tell"}


def _chat(subject: Subject, fields: Mapping[str, UserField], settings: Settings) -> Chat:
    _, images, about = showing(subject, settings)
    request = f"{fill(prompt('fields'), about)}\n\n{forms.questions(fields)}"
    seed, schema = subject.seed("fields"), forms.schema(fields, with_captions=False)
    return Chat(images, (request,), seed, max_tokens=forms.tokens_for(fields), schema=schema)
