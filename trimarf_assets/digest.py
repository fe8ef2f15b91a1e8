"""Short, stable digests of values."""

import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    """Of anything that JSON or a table's cell can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_as_text).encode()).hexdigest()[:32]


def _as_text(value: Any) -> str:
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else value.isoformat()
