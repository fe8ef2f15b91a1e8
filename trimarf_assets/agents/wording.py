"""From what a VLM says about a picture to whole sentences about the object."""

import re
from collections.abc import Iterable

_PICTURE = (
    r"(?:images?|pictures?|photo(?:graph)?s?|render(?:ing)?s?|illustration|drawing|screenshot|close-up)"
)
_MEDIUM = rf"(?:{_PICTURE}|model|representation|depiction|view|version|sketch|graphic|icon|visuali[sz]ation)"
_STYLE = r"(?:3-?d|three-dimensional|computer[- ]generated|digital(?:ly)?|low[- ]poly(?:gon)?|cgi?)(?:[- ](?:rendered|printed))?"
_SHOWS = (
    r"(?:shows|depicts|features|displays|presents|contains|showcases|portrays|captures|represents|is of|is)"
)
_ADJECTIVES = r"(?:[\w-]+,? ){0,3}?"

# Applied in order. Each cuts words about the picture out of a sentence that is otherwise about the object.
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"^(?:overall|additionally|in summary|in conclusion|also|based on [^,]+|from this [^,]+), ", ""),
        (rf"^in (?:this|the) {_ADJECTIVES}(?:{_PICTURE}|view),? (?:(?:we|i|you|one) (?:can )?see |there (?:is|are) )?", ""),
        (rf" (?:(?:shown|depicted|seen|visible|pictured) )?(?:in|of) (?:the|this) {_PICTURE}\b", ""),
        (rf"^(?:this|the) {_ADJECTIVES}(?:{_PICTURE}|view) {_SHOWS} ", ""),
        (r"^(?:this|it|that|the (?:main )?(?:object|item))(?: is|'s| appears to be| seems to be| looks like) (?=an? |the )", ""),
        (r"^(?:(?:we|i) (?:can )?see|there is) (?=an? )", ""),
        (rf"\b(?:an?|the) {_ADJECTIVES}{_MEDIUM} of (?=an? |the |two |three )", ""),
        (rf"\b(?:an?|the) (?:{_STYLE} )+{_MEDIUM} of ", ""),
        (rf"\b(the|this) (?:{_STYLE} )+{_MEDIUM}\b", r"\1 object"),
        (rf"\b{_STYLE}(?: (?:model|render(?:ing)?)\b|,)? ?", ""),
        (rf",? (?:and |which |that )?(?:(?:is|are) )?(?:(?:set|placed|shown|isolated|sitting|standing|resting|displayed|lying|floating) )?(?:on|against|in front of|with|over|in) (?:an?|the) {_ADJECTIVES}(?:background|backdrop)\b", ""),
        (rf",? (?:and |which |that )?(?:(?:is|are) )?(?:(?:placed|sitting|standing|resting|lying|sits|rests|stands) )?on (?:an?|the) {_ADJECTIVES}(?:white|gr[ae]y|plain|flat) (?:surface|floor|ground)\b", ""),
        (rf",? (?:(?:is |as )?(?:seen|viewed|shown) (?:from|at|in)) (?:above|below|behind|(?:an?|the) {_ADJECTIVES}(?:front|back|side|top|angle|view|perspective))\b(?: view)?", ""),
    )
]  # fmt: skip
_OFF_TOPIC = re.compile(
    rf"\b(?:(?:the|this) {_PICTURE}(?! frame)|background|backdrop|foreground|views?|viewed|viewer|perspective|render(?:ed|ing)?"
    r"|i|i'm|we|you|sorry|let me|here(?: is|'s| are)|no (?:other|visible|text))\b|[?:]$",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r",|;| (?:and|with|which|that|but|while) ")
_FUNCTION_WORDS = "a an the is are has have of in on at to for by from with and or it its this that which"
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:['-][^\W_]+)*", text.lower())


def singular(word: str) -> str:
    """Good enough to compare words by; not for showing."""
    return re.sub(
        r"(?:(?<=[sxz])es|(?<=[cs]h)es|(?<![su])s|ies|y|e)$", "", re.sub(r"(?<=[al])ves$", "f", word)
    )


def with_article(name: str) -> str:
    """ "an apple", "a ukulele", but "scissors"."""
    head = re.split(r" of ", name)[0]
    if re.search(r"[^sui']s$", head) and not re.search(r"(?:lens|canvas|thermos|rhinoceros|gas)$", head):
        return name
    vowel = re.match(r"(?!u[knst][aeiou]|usb|ufo|eu|one\b)[aeiou]|hour|suv|x-", name, re.IGNORECASE)
    return f"{'an' if vowel else 'a'} {name}"


def sentences(text: str) -> list[str]:
    """The text's sentences, without markdown. Headings and the labels of list items are left out."""
    found = []
    for line in text.splitlines():
        if (
            re.fullmatch(r"\s*(?:#.*|\*\*[^*.]+\*\*:?|```.*|[-*_]{3,})\s*", line)
            and line.strip() != text.strip()
        ):
            continue
        line = re.sub(r"[*`#“”\"]|^\s*(?:[-•]|\d+[.)])\s+", "", line).strip()
        line = re.sub(r"^[\w /-]{1,30}:\s+", "", line)
        found += re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+", " ".join(line.split()))
    return [sentence for sentence in found if words(sentence)]


def tidy(sentence: str) -> str:
    """Mend the capital, articles, commas and full stop after words were cut out."""
    sentence = re.sub(r"\s+(?=[,.;])", "", " ".join(sentence.split()))
    sentence = re.sub(r",+", ",", sentence).strip(" ,;:.!")
    sentence = re.sub(
        r"\b([Aa])n?,? (?!(?:and|or)\b)([\w-]+)",
        lambda m: m[1] + ("n " if with_article(m[2].rstrip("s")).startswith("an ") else " ") + m[2],
        sentence,
    )
    return f"{sentence[:1].upper()}{sentence[1:]}."


def about_the_object(text: str, cut_off: bool = False) -> list[str]:
    """The whole sentences of an answer that describe the object, and not the picture or the conversation."""
    found = sentences(text)
    if cut_off and found and not found[-1].endswith((".", "!")):
        unfinished = found.pop()
        if not found:
            ends = [match.start() for match in _CLAUSE_END.finditer(unfinished)]
            found = [unfinished[: ends[-1]] if ends else unfinished]
    kept = []
    for sentence in found:
        if re.match(r"(?:sure|certainly|of course|okay|yes|no)\b[.!]", sentence, re.IGNORECASE):
            continue
        for pattern, replacement in _REWRITES:
            sentence = pattern.sub(replacement, sentence)
        emptied = re.fullmatch(r"(?:it|they|the [\w-]+(?: [\w-]+)?)\W*", sentence, re.IGNORECASE) and kept
        if set(words(sentence)) - FUNCTION_WORDS and not emptied and not _OFF_TOPIC.search(sentence):
            kept.append(tidy(sentence))
    return without_repeats(kept)


def content_words(text: str) -> set[str]:
    return {singular(word) for word in words(text) if word not in FUNCTION_WORDS}


def without_repeats(found: Iterable[str]) -> list[str]:
    """Leave out each sentence that says little that those before it have not."""
    kept: list[str] = []
    said: set[str] = set()
    for sentence in found:
        content = content_words(sentence)
        if len(content - said) > 0.25 * len(content):
            kept.append(sentence)
            said |= content
    return kept
