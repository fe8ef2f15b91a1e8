"""Reading the text files that users write."""

import json
from pathlib import Path

from trimarf_assets.errors import TrimarfError


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that Excel and PowerShell write. Older code pages can't be told apart."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise TrimarfError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TrimarfError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
