"""Cap3descript: descriptions of eight views and of the point cloud, merged into a paragraph."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict

from trimarf_assets.agents.dialogue import Interview, fill, hold
from trimarf_assets.agents.stated import claims_unseen, gives_a_person_a_color
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.agents.words import content_words, is_finished, sentences, whole_sentences
from trimarf_assets.errors import BadObject
from trimarf_assets.models import Models
from trimarf_assets.models.projection import project
from trimarf_assets.models.vlm import Chat
from trimarf_assets.perception.scenes import encoded
from trimarf_assets.settings import Settings
from trimarf_assets.settings.method import Turn

_CLOUD = "point_cloud"
_TEMPERATURE = 0.5
"""At 0, a small VLM says the same of every view."""
_BORNE_OUT = 0.75
"""The share of a sentence's words that must be in the caption, or in two of the nine descriptions."""
_NEW = 0.25
"""The share of a sentence's words that the paragraph must not hold yet."""


def describe(objects: Sequence[Subject], settings: Settings, models: Models) -> Callable[[Subject], Row]:
    """Asks the VLM about all the objects, and gives the function that makes each one's row.

    Each holds its row of `captions`, the views to describe as `renders`, and the cloud with its embedding.
    """
    wanted = settings.perception.descriptions
    interviews = {subject: _interviews(subject) for subject in objects}
    turn = Turn(prompt=wanted.view_prompt, max_tokens=(wanted.max_tokens + 1) // 2)
    hold([each for own in interviews.values() for each in own], [turn], 1, _TEMPERATURE, models.vlm)
    notes = {subject: own for subject in objects if (own := _notes(interviews[subject]))}
    chats = [_merge_chat(subject, own, settings) for subject, own in notes.items()]
    replies = dict(zip(notes, models.vlm.reply(chats), strict=True))

    def row_of(subject: Subject) -> Row:
        if subject not in notes:
            raise BadObject("declined", "The VLM described none of the views that it was shown.")
        caption = subject.rows("captions")[0]["caption"]
        written = [
            sentence
            for sample in replies[subject].samples
            for sentence in sentences(whole_sentences(sample.text, sample.cut_off))
            if sentence not in caption and (is_finished(sentence) or not sample.cut_off)
        ]
        # A strong VLM's paragraph stays as it is.
        checks = settings.scoring.verify and settings.vlm.is_the_default
        kept = _borne_out(written, subject, notes[subject]) if checks else written
        paragraph = " ".join([caption, *kept])
        answered = [each for each in interviews[subject] if each.dialogues]
        row = {
            "caption": caption,
            "description": paragraph,
            "views": [each.view for each in answered],
            "view_texts": [each.dialogues[0][0].text for each in answered],
            "dropped": [sentence for sentence in written if sentence not in kept],
            "passed": True,
            **asdict(sum((each.usage for each in interviews[subject]), replies[subject].usage)),
        }
        # The encoder reads only English.
        if (
            settings.gate.enabled
            and settings.is_english
            and (threshold := settings.gate.threshold) is not None
        ):
            cloud = subject.rows("cloud_embeddings")[0]["embedding"]
            similarity = float(models.cloud.embed_texts([paragraph])[0] @ cloud)
            row |= {"similarity": similarity, "threshold": threshold, "passed": similarity >= threshold}
        return row

    return row_of


def _interviews(subject: Subject) -> list[Interview]:
    images = subject.images() | {_CLOUD: encoded(project(subject.points())[0])}
    name = subject.rows("captions")[0]["name"]
    return [Interview(subject, view, (image,), "paragraph", name) for view, image in images.items()]


def _notes(interviews: Sequence[Interview]) -> list[str]:
    answers = [answer for each in interviews for (answer,) in each.dialogues]
    return [whole_sentences(answer.text, answer.cut_off) for answer in answers]


def _merge_chat(subject: Subject, notes: Sequence[str], settings: Settings) -> Chat:
    wanted, accepted = settings.perception.descriptions, subject.rows("captions")[0]
    fields = {key: accepted[key] for key in ("name", "caption")}
    listed = "\n".join(f"- {note}" for note in dict.fromkeys(notes))
    prompt = fill(wanted.merge_prompt, fields | {"language": settings.language, "descriptions": listed})
    # Left to itself, a small model ends after the caption.
    opening = f"{accepted['caption']} It" if settings.vlm.is_the_default else accepted["caption"]
    return Chat((), (prompt,), subject.seed("paragraph"), max_tokens=wanted.max_tokens, opening=opening)


def _borne_out(written: Sequence[str], subject: Subject, notes: Sequence[str]) -> list[str]:
    """The whole sentences that add to the caption, and that it or several of the notes support."""
    accepted, render = subject.rows("captions")[0], subject.rows("renders")[0]
    said = content_words(accepted["caption"])
    counts = Counter(word for note in notes for word in content_words(note))
    known = said | {word for word, count in counts.items() if count > 1}
    kept = []
    for sentence in written:
        own = content_words(sentence)
        is_flawed = gives_a_person_a_color(sentence) or claims_unseen(
            sentence, accepted["name"], render, is_small=True
        )
        if len(own & known) >= _BORNE_OUT * len(own) and len(own - said) > _NEW * len(own) and not is_flawed:
            kept.append(sentence)
            said |= own
    return kept
