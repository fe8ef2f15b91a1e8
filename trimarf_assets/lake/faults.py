"""The errors that mean a mistake or a fault of the world, such as a full disk, rather than a bug."""

import re

import duckdb
from deltalake.exceptions import DeltaError

from trimarf_assets.errors import TrimarfError

FAULTS = (TrimarfError, OSError, DeltaError, duckdb.IOException)


def one_line(error: BaseException) -> str:
    """Without the colour codes that delta-rs puts in its messages."""
    return " ".join(re.sub(r"\x1b\[\d*m", "", str(error)).split())
