"""Cap3descript: descriptions of eight views and of the point cloud, merged into a paragraph."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from trimarf_assets.agents.claims import checked_descriptions
from trimarf_assets.agents.dialogue import Interview, fill, hold
from trimarf_assets.agents.names import head
from trimarf_assets.agents.phrases import LOOK_WORDS, join, split
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.agents.wording import about_the_object, content_words, sentences, without_repeats, words
from trimarf_assets.errors import BadObject
from trimarf_assets.models import Models
from trimarf_assets.models.projection import project
from trimarf_assets.models.vlm import Chat, Reply
from trimarf_assets.perception.clouds import shape_of
from trimarf_assets.perception.scenes import encoded
from trimarf_assets.settings import Settings
from trimarf_assets.settings.method import Turn

_CLOUD = "point_cloud"
_TEMPERATURE = 0.5
"""At 0, a small VLM says the same of every view."""
_PROPORTIONS = {
    "tall": "It is much taller than it is wide.",
    "long": "It is long and narrow.",
    "flat": "It is flat overall.",
}
_SUPPORT = 0.2
"""A part is believed when two of the nine descriptions name it. Many show from few sides."""
_BORNE_OUT = 0.8
"""The share of a merged sentence's words that must come from the caption or the checked descriptions."""


def describe(objects: Sequence[Subject], settings: Settings, models: Models) -> Callable[[Subject], Row]:
    """Asks the VLM about all the objects, and gives the function that makes each one's row.

    Each holds its row of `captions`, the views to describe as `renders`, and the cloud with its embedding.
    """
    wanted = settings.perception.descriptions
    interviews = {subject: _interviews(subject) for subject in objects}
    turn = Turn(
        prompt=wanted.view_prompt, opening="{a_colored_name} with", max_tokens=(wanted.max_tokens + 1) // 2
    )
    hold([each for own in interviews.values() for each in own], [turn], 1, _TEMPERATURE, models.vlm)
    notes = {
        subject: own for subject in interviews if (own := _notes(subject, interviews[subject], settings))
    }
    chats = [_merge_chat(subject, own, settings) for subject, own in notes.items()]
    replies = dict(zip(notes, models.vlm.reply(chats), strict=True))

    def row_of(subject: Subject) -> Row:
        if subject not in notes:
            raise BadObject("declined", "The VLM described none of the views that it was shown.")
        caption, name = (subject.rows("captions")[0][key] for key in ("caption", "name"))
        kept, dropped = _paragraph(caption, name, notes[subject], replies[subject])
        if settings.views.set != "scene" and (shape := shape_of(subject.points())) in _PROPORTIONS:
            kept.append(_PROPORTIONS[shape])
        paragraph = " ".join(kept)
        answered = [each for each in interviews[subject] if each.dialogues]
        row = {
            "caption": caption,
            "description": paragraph,
            "views": [each.view for each in answered],
            "view_texts": [each.dialogues[0][0].text for each in answered],
            "dropped": dropped,
            "passed": True,
            **asdict(sum((each.usage for each in interviews[subject]), replies[subject].usage)),
        }
        if settings.gate.enabled and (threshold := settings.gate.threshold) is not None:
            cloud = subject.rows("cloud_embeddings")[0]["embedding"]
            similarity = float(models.cloud.embed_texts([paragraph])[0] @ cloud)
            row |= {"similarity": similarity, "threshold": threshold, "passed": similarity >= threshold}
        return row

    return row_of


def _interviews(subject: Subject) -> list[Interview]:
    images = subject.images() | {_CLOUD: encoded(project(subject.points())[0])}
    name = subject.rows("captions")[0]["name"]
    return [Interview(subject, view, image, "paragraph", name) for view, image in images.items()]


def _notes(subject: Subject, interviews: Sequence[Interview], settings: Settings) -> list[str]:
    """The descriptions, checked against the cloud and each other as a caption's candidates are."""
    candidates = [
        {"kind": "description", "name": each.name, "text": answer.text, "cut_off": answer.cut_off}
        for each in interviews
        for (answer,) in each.dialogues
    ]
    if not candidates:
        return []
    scoring = settings.scoring.model_copy(update={"min_support": _SUPPORT})
    checked = checked_descriptions(subject.with_rows(candidate_captions=candidates), scoring)
    return list(dict.fromkeys(text for _, text, _ in checked))


def _merge_chat(subject: Subject, notes: Sequence[str], settings: Settings) -> Chat:
    wanted, accepted = settings.perception.descriptions, subject.rows("captions")[0]
    fields = {key: accepted[key] for key in ("name", "caption")}
    prompt = fill(wanted.merge_prompt, fields | {"descriptions": "\n".join(f"- {note}" for note in notes)})
    return Chat(
        (),
        (prompt,),
        subject.seed("paragraph"),
        max_tokens=wanted.max_tokens,
        opening=f"{accepted['caption']} It",
    )


def _paragraph(caption: str, name: str, notes: Sequence[str], merged: Reply) -> tuple[list[str], list[str]]:
    """The caption word for word, the merged sentences that stand, and the parts that those left out."""
    evidence = " ".join([caption, *notes])
    known, looks = content_words(evidence), _looks(evidence)

    def stands(sentence: str) -> bool:
        said = content_words(sentence)
        if any(part.noun == head(name) for part in split(sentence)[1]):
            return False  # "It has a green pot", of a pot
        return _looks(sentence) <= looks and len(said & known) >= _BORNE_OUT * len(said)

    written = [s for sample in merged.samples for s in about_the_object(sample.text, sample.cut_off)]
    opening = without_repeats(sentences(caption))
    kept = [caption, *without_repeats([*opening, *filter(stands, written)])[len(opening) :]]
    said = content_words(" ".join(kept))
    parts = [part for note in notes for sentence in sentences(note) for part in split(sentence)[1]]
    by_noun = {part.noun: part for part in sorted(parts, key=lambda part: len(part.phrase))}
    if left_out := [part for noun, part in by_noun.items() if noun and noun not in said]:
        kept.append(join("It", left_out))
    return kept, [sentence for sentence in written if not stands(sentence)]


def _looks(text: str) -> set[str]:
    return {LOOK_WORDS[word] for word in words(text.replace("-", " ")) if word in LOOK_WORDS}
