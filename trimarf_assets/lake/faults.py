"""The errors that mean a mistake or a fault of the world, such as a full disk, rather than a bug."""

import duckdb
from deltalake.exceptions import DeltaError

from trimarf_assets.errors import TrimarfError

FAULTS = (TrimarfError, OSError, DeltaError, duckdb.IOException)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())
