"""Addresses as a lake may hold them. A query string can carry a secret under any name, so none is kept."""

import re

from trimarf_assets.digest import digest
from trimarf_assets.lake.store import literal
from trimarf_assets.sources.objaverse import GITHUB, THINGIVERSE

IS_REMOTE = "regexp_matches(uri, '^(https?|s3)://')"
_MARK = "#query-"
_HIDDEN = re.compile(rf"{_MARK}[0-9a-f]{{16}}$")


def is_remote(uri: str) -> bool:
    return re.match(r"(https?|s3)://", uri, re.IGNORECASE) is not None


def bare(address: str) -> str:
    """Without its query string and fragment. An S3 key and a Thingiverse identifier have neither."""
    if not re.match(r"https?://", address, re.IGNORECASE) or THINGIVERSE.fullmatch(address):
        return address
    # A GitHub identifier's path is not URL-encoded, so there a `?` or `#` may be part of a file's name.
    end = rf"\?[\w-]+=|{_HIDDEN.pattern}" if GITHUB.fullmatch(address) else r"[?#]"
    return re.split(end, address, maxsplit=1)[0]


def without_query(column: str) -> str:
    """SQL, for a lake whose manifests have not been listed since it came to keep no query strings."""
    identifier = f"regexp_full_match({column}, {literal(THINGIVERSE.pattern)})"
    return rf"if({identifier}, {column}, regexp_replace({column}, '(?i)^(https?://[^?]*)\?.*', '\1'))"


def stored(address: str) -> str:
    """With a digest in place of its query string, by which the manifest's line is found again."""
    if address == bare(address) or is_hidden(address):
        return address
    return f"{bare(address)}{_MARK}{digest(address)[:16]}"


def is_hidden(uri: str) -> bool:
    return _HIDDEN.search(uri) is not None and "?" not in uri and bare(uri) != uri
