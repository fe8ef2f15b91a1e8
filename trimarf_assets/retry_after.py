"""How long a server asks to be left alone."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The header is either seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        seconds = (
            float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
        )
        return max(0.0, seconds)
    return None
