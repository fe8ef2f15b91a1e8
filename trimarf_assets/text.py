"""Reading the text files that users write, and keeping their text inert where it is shown."""

import json
import re
from pathlib import Path

from trimarf_assets.errors import TrimarfError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that Excel and PowerShell write. Older code pages can't be told apart."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise TrimarfError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TrimarfError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def for_spreadsheet(text: str) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe, its own mark for plain text."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def as_markdown(text: str | None) -> str:
    """Escape all punctuation, so that a file name or a caption can't become a link, a picture or HTML."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join((text or "").split()))
