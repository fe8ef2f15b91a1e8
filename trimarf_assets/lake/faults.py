"""The errors that mean a mistake or a fault of the world, such as a full disk, rather than a bug."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from deltalake.exceptions import DeltaError

from trimarf_assets.errors import TrimarfError

FAULTS = (TrimarfError, OSError, DeltaError, duckdb.IOException)


def one_line(error: BaseException) -> str:
    """Without the colour codes that delta-rs puts in its messages."""
    return " ".join(re.sub(r"\x1b\[\d*m", "", str(error)).split())


@contextmanager
def blaming(where: str | None) -> Iterator[None]:
    """Around a query that holds the user's condition, if they gave one. The rest of the SQL is not shown."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        if where is None:
            raise
        raise TrimarfError(f"--where: {str(error).partition('LINE ')[0]}") from None
