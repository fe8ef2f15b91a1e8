"""The stage that answers the user's own fields."""

from typing import TYPE_CHECKING, Any

from trimarf_assets.lake.table import BOOL, FLOAT, TEXT
from trimarf_assets.stages import Objects, Outcomes, Tools, stage

if TYPE_CHECKING:
    from trimarf_assets.settings import Settings

_TYPES = {"list": TEXT, "boolean": BOOL, "number": FLOAT, "text": TEXT}


def _parts(s: "Settings") -> list[dict[str, Any]]:
    return [
        {"name": name, "digest": field.digest, "type": _TYPES[field.kind], "choices": field.choices}
        for name, field in s.fields.items()
    ]


def _shaping(s: "Settings") -> list[Any]:
    digests = {name: field.digest for name, field in s.fields.items()}
    return [digests, s.vlm, s.language, s.image_text, s.sentence] if digests else []


@stage(
    reads=["renders", "view_embeddings", "candidate_captions", "gated_captions"],
    settings=_shaping,
    parts=_parts,
    asks_vlm=lambda s: any(s.has_strong_vlm or field.kind == "boolean" for field in s.fields.values()),
    key=["field"],
    shows=["field", "value", "certainty"],
    columns={
        "field": (TEXT, "The field's name."),
        "field_digest": (TEXT, "Of the field's question, values and type, as they were when it was asked."),
        "value": (TEXT, "The answer. `captions` has it in the field's type."),
        "certainty": (FLOAT, "The small models' estimate of the chance that it is right."),
        "answered_by": (TEXT, "`vlm` for a strong one, or `small_models`."),
        "unanswered": (TEXT, "Why there is no answer."),
    },
    notes={
        "shown": (TEXT, "Digest of the VLM and the evidence. While it stays, the VLM is not asked again.")
    },
)
def field_answers(objects: Objects, tools: Tools) -> Outcomes:
    """Each object's answer to each of the user's fields."""
    from trimarf_assets.agents.fields import answers

    return answers(objects, tools.settings, tools)
