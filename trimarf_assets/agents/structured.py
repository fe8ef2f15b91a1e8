"""The recipe for strong VLMs: all the views in one request, and one reply that is kept as it is."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from trimarf_assets.agents import forms
from trimarf_assets.agents.dialogue import confidence_columns, fill
from trimarf_assets.agents.facts import has_own_colors, measured_colors
from trimarf_assets.agents.forms import Form, read_form
from trimarf_assets.agents.names import MAX_WORDS, name_in
from trimarf_assets.agents.naming import front_first, plausibility
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.agents.words import is_latin, mentions, words
from trimarf_assets.errors import BadObject
from trimarf_assets.models import Models
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.models.vlm import Chat, Reply, Sample, Usage
from trimarf_assets.settings.method import Method

_LOW_POLY_FACES = 3_000
_OPENING_WORDS = 10
_ECHO_WORDS = 7
_SENTENCE_TOKENS = 160
_LONG = 60
"""Prose of more words is a paragraph."""


@dataclass
class _Exchange:
    """What has been asked about one object so far."""

    subject: Subject
    views: list[str]
    chat: Chat
    replies: list[Reply] = field(default_factory=list)
    answer: Sample | None = None
    """The one that holds the caption."""
    form: Form | None = None
    is_too_long: bool = False
    """Whether the second request asks for a sentence in place of a paragraph."""

    def hear(self, reply: Reply, prompt: str) -> None:
        self.replies.append(reply)
        form = read_form(reply.samples[0]) if reply.samples else None
        if not form or _echoes(form.caption, prompt):
            return
        if self.form is None:
            self.answer, self.form = reply.samples[0], form
        elif self.is_too_long:
            if len(form.caption) < len(self.form.caption):
                paragraph = None if self.form.cut_off else self.form.caption
                self.answer, self.form = reply.samples[0], replace(form, long_caption=paragraph)
        elif (translated := form.english_gist or form.caption) != self.form.caption:
            self.form = replace(self.form, english_gist=translated)


def structured_candidates(
    objects: Sequence[Subject], settings: Method, models: Models
) -> list[list[Row] | BadObject]:
    """Each object's one row of `candidate_captions`, from two requests at most."""
    exchanges = [_begin(subject, settings) for subject in objects]
    for exchange, reply in zip(exchanges, models.vlm.reply([e.chat for e in exchanges]), strict=True):
        exchange.hear(reply, settings.structured.prompt)
    again = [(exchange, chat) for exchange in exchanges if (chat := _second_chat(exchange, settings))]
    for (exchange, _), reply in zip(again, models.vlm.reply([chat for _, chat in again]), strict=True):
        exchange.hear(reply, settings.structured.prompt)
    return [_candidate(exchange, settings, models.image_text) for exchange in exchanges]


def _echoes(caption: str, prompt: str) -> bool:
    """A small model may copy a long prompt, instead of answering it."""
    said, asked = words(caption), " ".join(words(prompt))
    runs = range(len(said) - _ECHO_WORDS + 1)
    return any(" ".join(said[start : start + _ECHO_WORDS]) in asked for start in runs)


def showing(subject: Subject, settings: Method) -> tuple[list[str], tuple[bytes, ...], dict[str, str]]:
    """The views that a request shows, their pictures, and what is filled into its prompt."""
    pictures = subject.images()
    views = front_first(pictures)[: settings.dialogue.views]
    images = tuple(pictures[view] for view in views)
    return (
        views,
        images,
        {
            "subject": settings.structured.subject,
            "views": ", ".join(view.replace("_", " ") for view in views),
            "language": settings.language,
            "facts": _facts(subject, images, settings.uses_hints),
        },
    )


def _begin(subject: Subject, settings: Method) -> _Exchange:
    views, images, about = showing(subject, settings)
    fields, further = forms.beside_the_caption(settings)
    prompt = fill(settings.structured.prompt, about) + further
    most = settings.structured.max_tokens + forms.tokens_for(fields)
    chat = Chat(images, (prompt,), subject.seed("structured"), max_tokens=most, schema=forms.schema(fields))
    return _Exchange(subject, views, chat)


def _facts(subject: Subject, images: Sequence[bytes], uses_hints: bool) -> str:
    render = subject.rows("renders")[0]
    faces = render["faces"]
    facts = [f"It has {faces:,} triangles."] if faces else []
    if faces and faces < _LOW_POLY_FACES:
        facts.append("That is few: call it low-poly if its curves are visibly faceted.")
    if not render["has_color"]:
        facts.append("The file has no colors, and the gray is ours. State no color and no material.")
    elif not has_own_colors(render):
        facts.append("Some of its textures are missing, and are drawn gray. Do not call those parts gray.")
    elif colors := measured_colors(images, render):
        shares = ", ".join(f"{color} {share:.0%}" for color, share in colors.items())
        facts.append(f"Its colors, roughly, by share of the pixels: {shares}.")
    if has_own_colors(render) and render["textured"] is False:
        facts.append("Its surfaces are plain colors with no texture, so they show no material. Name none.")
    if uses_hints and subject.hint:
        facts.append(f"Its file is titled {subject.hint[:200]!r}, which may mislead.")
    return " ".join(facts)


def _second_chat(exchange: _Exchange, settings: Method) -> Chat | None:
    """Asks in plain words for what the first reply lacked: its meaning in English, or a caption."""
    form, wanted = exchange.form, settings.structured
    chat = replace(exchange.chat, schema=None, max_tokens=min(wanted.max_tokens, _SENTENCE_TOKENS))
    if form and _in_english(form, settings) is None:
        return replace(chat, turns=(*chat.turns, form.caption, wanted.gist_prompt))
    # In another language the new sentence would need a gist, and so a third request.
    exchange.is_too_long = bool(
        form and not form.name and settings.is_english and len(words(form.caption)) > _LONG
    )
    if form and not exchange.is_too_long:
        return None
    return replace(chat, turns=(fill(wanted.plain_prompt, {"language": settings.language}),))


def _in_english(form: Form, settings: Method) -> str | None:
    """What the encoders can check. A model may write in another script than it was asked to."""
    if settings.is_english and is_latin(form.caption):
        return form.caption
    return form.english_gist if is_latin(form.english_gist) else None


def _candidate(exchange: _Exchange, settings: Method, encoder: ImageTextEncoder) -> list[Row] | BadObject:
    form, answer = exchange.form, exchange.answer
    if not form or not answer:
        why = exchange.replies[-1].declined or "unreadable"
        return BadObject("declined", f"The VLM gave no caption when it was asked twice ({why}).")
    english = _in_english(form, settings)
    certainty, rivals = plausibility(exchange.subject.view_embeddings(), english or form.caption, encoder)
    name = form.name if form.name and len(form.name.split()) <= MAX_WORDS else None
    row = {
        "view": exchange.views[0],
        "kind": "description",
        "sample": 0,
        "turns": [sample.text for reply in exchange.replies for sample in reply.samples],
        "text": form.caption,
        **confidence_columns(answer),
        "cut_off": form.cut_off,
        "name": name or _name_of(english or "", rivals),
        "name_certainty": certainty,
        "other_names": rivals[:3],
        "gist": form.english_gist if is_latin(form.english_gist) else None,
        "short_caption": form.short_caption,
        "long_caption": form.long_caption,
        "colors": form.colors,
        "materials": form.materials,
        "tags": form.tags,
        "answers": forms.stored_answers(answer, forms.beside_the_caption(settings)[0]),
    }
    return [row | asdict(sum((reply.usage for reply in exchange.replies), Usage()))]


def _name_of(caption: str, rivals: Sequence[str]) -> str:
    """Where the VLM gave none: the encoder's best name among those that the caption opens with."""
    opening = " ".join(caption.partition(" with ")[0].split()[:_OPENING_WORDS])
    if not (said := [rival for rival in rivals if mentions(opening, rival)]):
        return name_in(caption) or rivals[0]
    return max((rival for rival in said if mentions(rival, said[0])), key=len)
