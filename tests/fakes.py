"""Stand-ins for the models, which know a picture or a cloud by its commonest colour alone.

Texts, pictures and clouds of the same colour embed close together, so true captions pass a gate at
`THRESHOLD` and captions of another colour do not.
"""

import io
import json
import random
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from PIL import Image

from trimarf_assets.agents import traits
from trimarf_assets.agents.colors import COLOR_WORDS, color_shares
from trimarf_assets.agents.orientation import shipped_head
from trimarf_assets.agents.words import content_words, singular, words
from trimarf_assets.models.encoders import Points
from trimarf_assets.models.vlm import Chat, Reply, Sample, Usage

THINGS = {"red": "barrel", "green": "tree", "blue": "vase", "yellow": "banana", "gray": "statue"}
THRESHOLD = 0.2
# These words share their places in an embedding with no other.
_PLACES = {singular(word): place for place, word in enumerate([*THINGS, *THINGS.values()])}


def color_of(rgb: np.ndarray) -> str:
    shares = color_shares(rgb)
    vivid = max(("red", "green", "blue", "yellow"), key=shares.__getitem__)
    return vivid if shares[vivid] > 0.01 else "gray"


def color_in(image: bytes) -> str:
    return color_of(np.asarray(Image.open(io.BytesIO(image)).convert("RGB").resize((32, 32))).reshape(-1, 3))


def describe(chat: Chat, sample: int) -> str:
    """Names the thing that goes with the picture's colour. Without a picture, repeats a listed caption."""
    if not chat.images:
        return chat.turns[-1].split("- ")[1].splitlines()[0]
    color = color_in(chat.images[0])
    if chat.max_tokens <= 12:
        return f"It is a {THINGS[color]}."
    part = random.Random(chat.seed + sample).choice(["round top", "smooth round top", "wide base"])
    # Blue things get longer captions, so that a calibration has a spread to fit.
    caption = f"A {color} {THINGS[color]} with a {'rather plain ' * (color == 'blue')}{part}."
    if chat.schema:
        return json.dumps(
            {"name": THINGS[color], "caption": caption, "long_caption": f"{caption} It is new."}
        )
    return caption


def written(text: str, doubted: str = "") -> Sample:
    """As a taught model gives it: sure of everything but the word `doubted`."""
    pieces = tuple(re.findall(r"\s*\S[\w-]*", f" {text}"))
    logprobs = tuple(-0.1 * len(piece.strip()) for piece in pieces)
    beliefs = tuple(-20.0 if piece.strip() == doubted else 6.0 for piece in pieces)
    return Sample(text, logprobs, False, pieces, beliefs)


@dataclass
class FakeVlm:
    answer: Callable[[Chat, int], str | None] = describe
    """The text of one sample of a chat, or None to decline."""
    logprobs: bool = True
    objects_at_once: int = 8
    doubted: str = ""
    calls: list[list[Chat]] = field(default_factory=list)

    @property
    def chats(self) -> list[Chat]:
        return [chat for call in self.calls for chat in call]

    def reply(self, chats: Sequence[Chat]) -> list[Reply]:
        self.calls.append(list(chats))
        return [self._reply(chat) for chat in chats]

    def _reply(self, chat: Chat) -> Reply:
        texts = [text for sample in range(chat.samples) if (text := self.answer(chat, sample))]
        samples = tuple(
            written(text, self.doubted) if self.logprobs else Sample(text, None) for text in texts
        )
        usage = Usage(len(chat.images), 100, sum(len(text.split()) for text in texts), 0.001)
        return Reply(samples, usage, None if samples else "refused")


class FakeEncoder:
    """A bag of words. It fits all the encoder protocols."""

    logit_scale = 20.0

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        rows = np.zeros((len(texts), 512), np.float32)
        for row, text in zip(rows, texts, strict=True):
            for word in content_words(" ".join(COLOR_WORDS.get(word, word) for word in words(text))):
                row[_PLACES.get(word, len(_PLACES) + zlib.crc32(word.encode()) % 500)] = 1
            row[-1] = 0.1
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def embed_vocabulary(self, texts: Sequence[str]) -> np.ndarray:
        return _vocabulary(tuple(texts))

    def embed_images(self, images: Sequence[bytes]) -> np.ndarray:
        return self._embed_colors([color_in(image) for image in images])

    def embed_clouds(self, clouds: Sequence[Points]) -> np.ndarray:
        return self._embed_colors([color_of(cloud.rgb) for cloud in clouds])

    def _embed_colors(self, colors: Sequence[str]) -> np.ndarray:
        return self.embed_texts([f"{color} {THINGS[color]}" for color in colors])


class FakeSiglip(FakeEncoder):
    """For the shipped heads. Every picture looks alike and like no text, so the shape alone decides."""

    def patches(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        return np.zeros((len(pictures), 4, 4, 1), np.float32)

    def embed_regions(self, means: np.ndarray) -> np.ndarray:
        return self.embed_texts([""] * len(means))

    def embed_trials(self, images: Sequence[bytes]) -> np.ndarray:
        return np.zeros((len(images), len(shipped_head().look)), np.float32)

    def embed_images(self, images: Sequence[bytes]) -> np.ndarray:
        return np.tile(traits.shipped_head().usual, (len(images), 1))

    def embed_vocabulary(self, texts: Sequence[str]) -> np.ndarray:
        return self.embed_texts(texts)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return np.zeros((len(texts), len(traits.shipped_head().usual)), np.float32)


@cache
def _vocabulary(texts: tuple[str, ...]) -> np.ndarray:
    return FakeEncoder().embed_texts(texts)


@dataclass
class FakeModels:
    vlm: FakeVlm = field(default_factory=FakeVlm)
    image_text: FakeEncoder = field(default_factory=FakeEncoder)
    orientation: FakeSiglip = field(default_factory=FakeSiglip)
    sentence: FakeEncoder = field(default_factory=FakeEncoder)
    cloud: FakeEncoder = field(default_factory=FakeEncoder)

    @property
    def captioner(self) -> FakeVlm:
        return self.vlm

    @property
    def query_text(self) -> FakeEncoder:
        return self.image_text
