"""The one protocol that local and remote vision-language models share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Chat:
    """A dialogue that ends on a question, and how to sample the answers."""

    images: tuple[bytes, ...]
    """Encoded pictures, shown before the first turn. May be empty."""
    turns: tuple[str, ...]
    """User and assistant turns by rotation, the first and last the user's."""
    seed: int
    """Below 2**31 - samples. Sample i is drawn with seed + i, whatever else is in the batch."""
    samples: int = 1
    temperature: float = 0.0
    max_tokens: int = 64
    opening: str = ""
    """Words that the answer starts with. A local model is forced to; a remote one is asked to."""
    schema: str | None = None
    """A JSON schema, as text, that a server may hold the answer to. The question must ask for it too."""
    unsaid: tuple[str, ...] = ()
    """Words that a local model is kept from writing, where it has one token for the word."""


@dataclass(frozen=True)
class Sample:
    text: str
    """The whole answer, with the opening if the model used it."""
    logprobs: tuple[float, ...] | None
    """Of each generated token, before temperature. None where the model does not give them."""
    cut_off: bool = False
    pieces: tuple[str, ...] | None = None
    """The text of each of those tokens. Only a local model gives them."""
    beliefs: tuple[float, ...] = ()
    """After each token, a taught model's log-odds that the clause it is writing is true."""


@dataclass(frozen=True)
class Usage:
    images: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars. None where an endpoint has no known price."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.images + other.images,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


@dataclass(frozen=True)
class Reply:
    """Up to `Chat.samples` answers: fewer, or none, where the model declined."""

    samples: tuple[Sample, ...]
    usage: Usage = field(default_factory=Usage)
    declined: Literal["refused", "empty", "rejected"] | None = None


class VLM(Protocol):
    objects_at_once: int
    """How many objects' chats the caller should put in one batch to keep the model busy."""

    def reply(self, chats: Sequence[Chat]) -> list[Reply]:
        """One reply for each chat, in order. Raises `TrimarfError` where the model can't be used."""
        ...
