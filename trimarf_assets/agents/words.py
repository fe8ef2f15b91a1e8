"""Finding words and sentences in a text, to compare and to choose by. Nothing here rewrites one."""

import re

FUNCTION_WORDS = re.compile(
    r"an?|the|is|are|has|have|of|in|on|at|to|for|by|from|with|and|or|its?|this|that|which|also"
)

_SENTENCE_GAP = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[.!?][\"”)])\s+(?=[A-Z])|(?<=[。！？])")
_FULL_STOP = re.compile(r"[.!?。！？][\"”)」]?$")


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:['-][^\W_]+)*", text.lower())


def singular(word: str) -> str:
    """Good enough to compare words by; not for showing."""
    word = re.sub(r"(?<=[al])ves$", "f", word.replace("knives", "knife"))
    return re.sub(r"(?:ie|y|e)$", "", re.sub(r"(?<=..)(?<![su])s$", "", word))


def comparable(text: str) -> str:
    """Singular words padded with spaces, so that `in` finds only whole ones."""
    return f" {' '.join(map(singular, words(text)))} "


def mentions(text: str, term: str) -> bool:
    """A term in a script without capitals, such as Japanese, may stand inside a run of letters."""
    if term.strip() and not term.isascii() and term.lower() == term.upper():
        return term in text
    return comparable(term) in comparable(text)


def content_words(text: str) -> set[str]:
    return {singular(word) for word in words(text) if not FUNCTION_WORDS.fullmatch(word)}


def is_latin(text: str | None) -> bool:
    """Whether it is mostly in the script that the encoders can read."""
    return text is not None and sum(letter.isascii() for letter in text) > 0.7 * len(text)


def one_line(text: str) -> str:
    """Other scripts' spaces are part of the text, and stay."""
    return re.sub(r"\s+", " ", text, flags=re.ASCII).strip()


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_GAP.split(one_line(text)) if words(sentence)]


def is_finished(text: str) -> bool:
    return _FULL_STOP.search(text) is not None


def whole_sentences(text: str, cut_off: bool) -> str:
    """An answer on one line. If it was cut off, its unfinished sentence goes, unless it has no other."""
    text = one_line(text)
    found = sentences(text)
    if cut_off and len(found) > 1 and not is_finished(found[-1]):
        return text[: text.rindex(found[-1])].rstrip()
    return text


def with_article(name: str, adjectives: str = "") -> str:
    """For prompts: "an apple", "a ukulele" and "a pair of red boots", but "scissors"."""
    if adjectives:
        name = re.sub(r"^(?:(?:pair|set|pile|bunch|stack) of )?", rf"\g<0>{adjectives} ", name)
    head = name.split(" of ")[0]
    if re.search(r"[^suia']s$", head) and not re.search(r"(?:lens|thermos|rhinoceros|bellows)$", head):
        return name
    vowel = re.match(r"(?!u[knst][aeiou]|usb|ufo|eu|one\b)[aeiou]|hour|suv|x-", name, re.IGNORECASE)
    return f"{'an' if vowel else 'a'} {name}"


def as_sentence(phrase: str) -> str:
    """A label, such as "a chair", with a capital and a full stop."""
    return f"{phrase[:1].upper()}{phrase[1:]}."
