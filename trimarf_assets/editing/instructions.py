"""Reading an instruction as changes of colour and material, each to a named part."""

import re
from dataclasses import dataclass

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.editing.finishes import Finish, finish_of
from trimarf_assets.editing.part_names import is_known
from trimarf_assets.errors import TrimarfError

LONGEST = 500
"""Characters."""

_OPENING = re.compile(
    r"(?:(?:please|now|then|also|can you|could you|i want|i'd like|i would like) )*"
    r"(?:(?P<verb>make|(?:re)?paint|turn|(?:re)?colou?r|change|dye|stain|tint|set|give"
    r"|(?:re)?upholster|cover) )?"
)
_OF = re.compile(r"^(?:the )?(?:colou?r|material|finish) of |(?:'s)? (?:colou?r|material)$")
_BEFORE_FINISH = re.compile(
    r"(?: (?:to|into|in|with|of|out|from|made|look|looks|like|should|must|be|is|are|all|more|much"
    r"|very|a bit|a little|completely|entirely|an? shade of))*$"
)
_AFTER_FINISH = re.compile(
    r"(?: (?:in )?(?:colou?r(?:ed)?|finish|paint|material|texture|look|instead|please))*$"
)
_ARTICLES = {"a", "an", "the", "its", "his", "her", "their", "this", "that", "all", "both", "only", "just"}
_WHOLE = re.compile(
    r"it|this|him|her|them|everything(?: else)?|rest|object|model|thing|(?:whole|entire) (?P<what>.+)"
)
_NO_NAME = {"it", "him", "them", "everything", "less", "not", "no"}
"""Where one of these is left over, as in "make it striped red", more than a finish was asked for."""
_REST = re.compile(r"(?:everything|all|it all)(?: else)? (?:but|except(?: for)?|apart from|other than) (.+)")


@dataclass(frozen=True)
class Change:
    part: str | None
    """Its name, without an article. None for the whole object."""
    finish: Finish
    words: str
    """Those that gave the finish."""
    inverted: bool = False
    """Whether it is for all but the part."""


def checked(text: str) -> str:
    if not (text := " ".join(text.split())):
        raise TrimarfError("The text is empty.")
    if len(text) > LONGEST:
        raise TrimarfError(f"The text may have {LONGEST} characters at most.")
    return text


def changes_in(instruction: str) -> list[Change]:
    """Raises TrimarfError unless all of the instruction is about colours and materials."""
    changes: list[Change] = []
    waiting: list[str] = []
    """Parts that share the next finish, as in "make the seat and the back red"."""
    verb = None
    for clause in _clauses(instruction):
        opening = _OPENING.match(clause)
        assert opening
        rest, verb = clause[opening.end() :], opening["verb"] or verb
        if waiting and opening["verb"]:
            break
        if changes and not (waiting or opening["verb"]) and finish_of(rest.split()):  # "red and shiny"
            if not (both := finish_of((words := f"{changes[-1].words} {rest}").split())):
                raise _refusal(instruction)
            changes[-1] = Change(changes[-1].part, both, words, changes[-1].inverted)
        elif change := _finish_last(rest, bool(verb)) or (verb in (None, "give") and _finish_first(rest)):
            changes += [*(Change(part, change.finish, change.words) for part in waiting), change]
            waiting = []
        elif (part := _name(rest)) and (" " not in part or is_known(part.split()[-1])):
            waiting.append(part)
        else:
            raise _refusal(instruction)
    if waiting or not changes:
        raise _refusal(instruction)
    return changes


def wishes_in(prompt: str) -> list[Change]:
    """The colours and materials that a description asks for. All else in it is passed over."""
    thing, _, having = _plain(prompt).partition(" with ")
    # What follows "to" or "for" is the thing's use: a thing to cut wood with is not wooden.
    said, *_ = re.split(r" (?:to|for|that|which|where|you|on|from) ", thing)
    made_of = re.search(r" made (?:of|from|out of) (.+)", thing)
    words = said.replace(",", "").split()
    # The last word of "a red rose" or "a wine glass" is the thing itself.
    runs = [words[start:end] for start in range(len(words)) for end in range(len(words), start, -1)]
    is_unnamed = bool(words) and words[0] in ("something", "anything")
    runs = [run for run in runs if is_unnamed or run != words[-len(run) :] or "in" in words[: -len(run)]]
    if made_of:
        runs.insert(0, made_of[1].split()[:1])
    # Of colours only the plain words count, as a coffee table is not the colour of coffee.
    finishes = ((run, finish) for run in runs if (finish := finish_of(run)))
    whole = [Change(None, f, " ".join(run)) for run, f in finishes if f.material or COLOR_WORDS.keys() & run]
    parts = [change for clause in _clauses(having) if (change := _finish_first(clause))]
    return [*whole[:1], *parts]


def without_color(prompt: str) -> str:
    """Less the colour that the whole thing is to be given, which any start can take."""
    for wish in wishes_in(prompt):
        if wish.part is None and not wish.finish.material:
            return re.sub(rf"(?: in)? {re.escape(wish.words)}\b,?", "", f" {_plain(prompt)}", count=1).strip()
    return prompt


def _plain(text: str) -> str:
    return " ".join(re.sub(r'[!?"]|\.$', " ", text.strip().lower().replace("’", "'")).split())


def _clauses(text: str) -> list[str]:
    return [clause.strip() for clause in re.split(r"[,;.]|\band\b", _plain(text)) if clause.strip()]


def _finish_last(clause: str, has_verb: bool) -> Change | None:
    """ "The seat dark red". The longest finish that leaves a part wins."""
    bare = _AFTER_FINISH.sub("", clause)
    words = bare.split()
    for start in range(1, len(words)):
        if not (finish := finish_of(words[start:])):
            continue
        before = words[:start]
        if before[-1] in ("a", "an"):
            # "A dark red" and "a red colour" are finishes, but "an orange" is a new shape.
            if start == len(words) - 1 and bare == clause:
                return None
            before.pop()
        said = _OF.sub("", _BEFORE_FINISH.sub("", " ".join(before)))
        said = re.sub(r" from .+", "", said)
        others = _REST.fullmatch(said)
        part = said if _WHOLE.fullmatch(said) else _name(others[1] if others else said)
        if part and (has_verb or words[0] in _ARTICLES or is_known(part) or _WHOLE.fullmatch(part)):
            return Change(_unless_whole(part), finish, " ".join(words[start:]), bool(others))
    return None


def _unless_whole(name: str) -> str | None:
    """ "The whole chair" is no part, but "the whole seat" is."""
    if whole := _WHOLE.fullmatch(name):
        return whole["what"] if whole["what"] and is_known(whole["what"]) else None
    return name


def _finish_first(clause: str) -> Change | None:
    """ "It black legs", "the chair a red seat", "a red seat"."""
    words = re.sub(r"^(?:(?:it|him|her|them|(?:the|this) \w+) )?(?:an? )?", "", clause).split()
    for end in range(len(words) - 1, 0, -1):
        if (finish := finish_of(words[:end])) and (part := _name(" ".join(words[end:]))):
            return Change(part, finish, " ".join(words[:end]))
    return None


def _name(phrase: str) -> str | None:
    """From "the legs of the table" or "the table's legs" to "legs". None if it is no noun phrase."""
    words = re.sub(r".*'s ", "", phrase).split()
    while words and (words[0] in _ARTICLES or words[0] == "of"):
        del words[0]
    words = re.split(r" (?:of|on) (?=(?:the|this|that|its|it)\b)", " ".join(words))[0].split()
    is_a_name = 0 < len(words) <= 3 and (_ARTICLES | _NO_NAME).isdisjoint(words)
    return " ".join(words) if is_a_name else None


def _refusal(instruction: str) -> TrimarfError:
    return TrimarfError(
        f'"{instruction}" needs an image editor. Without one, only the colour or the material of a part can '
        'change, as in "make the seat red" or "make the legs dark wood". Name an editor with --editor, and '
        "add --reshape for a change of shape."
    )
