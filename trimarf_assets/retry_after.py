"""How long a server asks to be left alone."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Of a refusal. `Retry-After` is either seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        seconds = (
            float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
        )
        return max(0.0, seconds)
    return until_renewed(headers)


def until_renewed(headers: Mapping[str, str]) -> float | None:
    """Seconds until a quota that is used up is renewed. Any response may say so, not only a refusal."""
    # The IETF's header, as Hugging Face sends it: "resolvers";r=REMAINING;t=SECONDS.
    quotas = (dict(re.findall(r";\s*(\w+)=(\d+)", each)) for each in headers.get("ratelimit", "").split(","))
    waits = [float(quota["t"]) for quota in quotas if "t" in quota and quota.get("r", "0") == "0"]
    # GitHub's headers, which give the moment in seconds since 1970.
    if headers.get("x-ratelimit-remaining") == "0" and (at := headers.get("x-ratelimit-reset", "")).isdigit():
        waits += [left] if 0 < (left := int(at) - time.time()) < 86_400 else []
    return max(waits, default=None)
