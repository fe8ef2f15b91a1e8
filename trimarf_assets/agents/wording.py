"""From what a VLM says about a picture to whole sentences about the object."""

import re
from collections.abc import Iterable


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(text: str) -> str:
    """A pattern for any of the words, longest first. An underscore stands for a space."""
    options = sorted(word_set(text), key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(options).replace('_', ' ')})"


FUNCTION_WORDS = word_set(
    "a an the is are has have of in on at to for by from with and or it its this that which also"
)

_PICTURE = any_of(
    "images? pictures? photos? photographs? renders? renderings? illustration screenshot close-up"
)
_MEDIUM = any_of(f"{_PICTURE} model representation depiction view version sketch drawing graphic icon")
_STYLE = any_of("3-?d three-dimensional computer[-_]generated digitally_rendered low[-_]poly(?:gon)? cgi")
_STYLE += r"(?:[- ](?:rendered|printed))?"
_SHOWS = any_of("shows depicts features displays presents contains showcases portrays represents is_of is")
_SEEMS = any_of("_is 's _appears_to_be _seems_to_be _looks_like")
_ADJECTIVES = r"(?:[\w-]+,? ){0,3}?"
_SOME = rf"(?:an?|the) {_ADJECTIVES}"
_SET = any_of("set placed shown isolated sitting standing resting displayed lying floating sits rests stands")
_IS_SET = rf",? (?:and |which |that )?(?:(?:is|are) )?(?:{_SET} )?"
_SEEN = r"(?:shown|depicted|seen|viewed|visible|pictured)"
_SIDE = any_of("front back side top angle view perspective")

# Applied in order. Each cuts words about the picture out of a sentence that is otherwise about the object.
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"^(?:overall|additionally|in summary|in conclusion|also|based on [^,]+|from this [^,]+), ", ""),
        (rf"^in (?:this|the) {_ADJECTIVES}(?:{_PICTURE}|view),? ", ""),
        (rf" (?:{_SEEN} )?(?:in|of) (?:the|this) {_PICTURE}\b(?! frame)", ""),
        (rf"^(?:this|the) {_ADJECTIVES}(?:{_PICTURE}|view) {_SHOWS} ", ""),
        (rf"^(?:this|it|that|(?:the|this) (?:main )?(?:object|item)){_SEEMS} (?=an? |the )", ""),
        (r"^(?:(?:we|i|you|one) (?:can )?see|there is) (?=an? )", ""),
        (rf"\b{_SOME}{_MEDIUM} of (?=an? |the |two |three )", ""),
        (rf"\b(?:an?|the) (?:{_STYLE} )+{_MEDIUM} of ", ""),
        (rf"\b(the|this) (?:{_STYLE} )+{_MEDIUM}\b", r"\1 object"),
        (rf"\b{_STYLE}\b(?! print)(?: (?:model|render(?:ing)?)\b|,)? ?", ""),
        (rf"{_IS_SET}(?:on|against|in front of|with|over|in|and) {_SOME}(?:background|backdrop)\b", ""),
        (rf"{_IS_SET}on {_SOME}(?:white|gr[ae]y|plain|flat) (?:surface|floor|ground)\b", ""),
        (rf",? (?:is |as )?{_SEEN} (?:from|at|in) (?:above|below|behind|{_SOME}{_SIDE})\b(?: view)?", ""),
    )
]
_OFF_TOPIC = re.compile(
    rf"\b(?:(?:the|this) {_PICTURE}(?! frame)|background|backdrop|foreground|(?<!rear-)views?|viewed|viewer"
    r"|perspective|render(?:ed|ing)?|i(?!-)|we|you|sorry|unable|let me|here(?: is|'s| are)"
    r"|no (?:other|visible|text))\b|[?:]$",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r",|;| (?:and|with|which|that|but|while) ")


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:['-][^\W_]+)*", text.lower())


def singular(word: str) -> str:
    """Good enough to compare words by; not for showing."""
    word = re.sub(r"(?<=[al])ves$", "f", word.replace("knives", "knife"))
    return re.sub(r"(?:ie|y|e)$", "", re.sub(r"(?<=..)(?<![su])s$", "", word))


def comparable(text: str) -> str:
    """Singular words padded with spaces, so that `in` finds only whole ones."""
    return f" {' '.join(map(singular, words(text)))} "


def with_article(name: str, adjectives: str = "") -> str:
    """Gives "an apple", "a ukulele" and "a pair of red boots", but "scissors"."""
    if adjectives:
        name = re.sub(r"^(?:(?:pair|set|pile|bunch|stack) of )?", rf"\g<0>{adjectives} ", name)
    head = name.split(" of ")[0]
    if re.search(r"[^suia']s$", head) and not re.search(r"(?:lens|thermos|rhinoceros|bellows)$", head):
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
    kept: list[str] = []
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
