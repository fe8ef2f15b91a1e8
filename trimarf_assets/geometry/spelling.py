"""Text in 3D files, as programs on other systems and in other languages write it."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

# Windows' own reading of code page 1252, which unlike Python's gives every byte a character.
_WESTERN = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_CODE_PAGES = ("gbk", "cp932", "cp949", "cp950", "cp1251", "cp866", "cp1250", "cp852", "cp1252", "cp850")
_DECIMAL_COMMA = re.compile(rb",(?<=\d,)(?=\d+(?:[eE][-+]?\d+)?(?!\S))")


def text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:  # What programs on Windows write.
        return codecs.charmap_decode(data, "strict", _WESTERN)[0]


def is_wide(start: bytes) -> bool:
    """Whether a file begins as UTF-16 or UTF-32 text does."""
    return not json.detect_encoding(start).startswith("utf-8")


def narrowed(data: bytes) -> bytes:
    """A text file without a byte order mark, and in UTF-8 if it was in UTF-16. Other files as they are."""
    if not is_wide(data):
        return data if b"\0" in data[:128] else data.removeprefix(codecs.BOM_UTF8)
    encoding = json.detect_encoding(data)
    if "\0" in data[:4096].decode(encoding, "replace"):  # A binary STL may start with any bytes.
        return data
    return data.decode(encoding, "replace").encode()


def plain_xml(data: bytes) -> bytes:
    """Narrowed XML in UTF-8, whatever it declares: exporters write names in the system's code page."""
    data = data if data.isascii() else text(data).encode()
    return (
        re.sub(rb"""\A\s*(<\?xml[^>]*?)\s+encoding\s*=\s*["'][\w-]+["']""", rb"\1", data[:256]) + data[256:]
    )


def with_points(numbers: bytes) -> bytes:
    """Numbers apart by white space, with points for the decimal commas of a German or French locale."""
    return _DECIMAL_COMMA.sub(b".", numbers) if b"," in numbers else numbers


def number(written: str) -> float:
    return float(written.replace(",", "."))


def other_spellings(name: str) -> Iterator[str]:
    """What a file may be called whose name `text` gave, when neither says which code page it is in.

    The same bytes lie on a Linux disk as they are, and in a ZIP archive are read as code page 437. An
    archiver may also have converted them from any code page, or to one.
    """
    if name.isascii():
        return
    readings = [name]
    with suppress(UnicodeError):
        data = codecs.charmap_encode(name, "strict", codecs.charmap_build(_WESTERN))[0]
        yield from (data.decode("cp437"), os.fsdecode(data))
        readings += [
            reading for page in _CODE_PAGES if "\ufffd" not in (reading := data.decode(page, "replace"))
        ]
    yield from readings[1:]
    for reading in readings:
        for page in _CODE_PAGES:
            with suppress(UnicodeError):
                yield reading.encode(page).decode("cp437")
