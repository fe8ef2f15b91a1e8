"""Which vision-language model writes the captions, and how it is reached."""

import json
import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from trimarf_assets.settings.section import Section

_DEFAULT = "HuggingFaceTB/SmolVLM-500M-Instruct"


class Vlm(Section):
    model: str = Field(_DEFAULT, min_length=1)
    """A Hugging Face id or a folder; with `base_url`, the endpoint's name for the model."""
    revision: str | None = None
    """The weights' commit. Recorded when a local model is chosen."""
    base_url: str | None = None
    """An OpenAI-compatible endpoint. Without it no image leaves the machine."""
    api_key_env: str | None = None
    """The name of the environment variable that holds the endpoint's key."""
    concurrency: int = Field(8, ge=1, le=512)
    """The most requests that one run has in flight."""
    requests_per_minute: float | None = Field(None, gt=0)
    """The most requests that the lake's runs start in a minute, together."""
    timeout: float = Field(120, gt=0)
    """Seconds to wait for one reply."""
    patience: float = Field(20, gt=0)
    """Seconds of nothing but errors after which the endpoint counts as down."""
    input_price: float | None = Field(None, ge=0)
    """US dollars for a million input tokens, images included. Not needed where replies state their cost."""
    output_price: float | None = Field(None, ge=0)
    """US dollars for a million output tokens."""
    budget: float | None = Field(None, ge=0)
    """US dollars that all the lake's runs and variants may spend, together."""
    logprobs: Literal["auto", "raw", "ignore"] = "auto"
    """`auto` uses the endpoint's log-probabilities unless they are known to be taken after temperature."""

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_address(cls, url: str | None) -> str | None:
        if not url:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as http://localhost:8000/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("must hold no password or query: the lake stores it. Use vlm.api_key_env")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", name):
            raise ValueError("must be the name of an environment variable, such as MY_KEY, not the key")
        return name or None

    @property
    def is_the_default(self) -> bool:
        """The default model on this machine, from the hub or from a folder of its name."""
        return not self.base_url and Path(self.model).name.lower() == Path(_DEFAULT).name.lower()

    def identity(self) -> str:
        """What of these settings shapes a reply, for fingerprints."""
        if self.base_url:
            return json.dumps([self.model, self.revision, self.logprobs])
        return self.revision or self.model
