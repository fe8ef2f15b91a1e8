"""Conditions that are typed among a query's words, where SQL must not be."""

import re

from trimarf_assets.lake.store import literal, quoted

_CONDITION = re.compile(r'(?<!\S)(\w+)(!=|<=|>=|=|<|>)(?:"([^"]*)"|(\S+))')


def split_conditions(text: str) -> tuple[str, list[str]]:
    """From `sofa room="living room" faces<5000` to "sofa", and each condition in SQL."""
    conditions = []
    for name, sign, spaced, plain in _CONDITION.findall(text):
        # A manifest's numbers are text, in which 9 comes after 10.
        column = quoted(name) if sign in ("=", "!=") else f"TRY_CAST({quoted(name)} AS DOUBLE)"
        conditions.append(f"{column} {sign} {literal(spaced or plain)}")
    return _CONDITION.sub("", text), conditions
