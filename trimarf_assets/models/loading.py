"""Loads each model once a process, when it is first used. Importing this does not import torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from cachetools import cached
from safetensors import SafetensorError

from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.builtin import MINILM, SIGLIP, SMOLVLM, is_one_of
from trimarf_assets.models.encoders import (
    ImageScorer,
    ImageTextEncoder,
    PointEncoder,
    TextEncoder,
    TrialEncoder,
    VocabularyEncoder,
)
from trimarf_assets.models.revisions import fetch, on_disk, revision_of
from trimarf_assets.models.vlm import VLM
from trimarf_assets.models.vocabulary_store import WithVocabulary
from trimarf_assets.settings.encoders import CloudEncoder, ImageText, Sentence
from trimarf_assets.settings.method import Method
from trimarf_assets.settings.traits import Classifier
from trimarf_assets.settings.vlm import Vlm

if TYPE_CHECKING:
    from trimarf_assets.models.embedding import DualEncoder

_VLM_LOADING = threading.Lock()


def local_vlm(settings: Vlm, adapter: Path | None = None) -> VLM:
    with _VLM_LOADING, loading_faults(settings.model):
        folder = fetch(settings)
        is_smolvlm = is_one_of(SMOLVLM, settings.model, folder)
        return (_small_vlm if is_smolvlm else _large_vlm)(folder, settings.revision, adapter, is_smolvlm)


class Encoders:
    def __init__(self, settings: Method) -> None:
        self._settings = settings

    @property
    def image_text(self) -> ImageTextEncoder:
        return _image_text(self._settings.image_text)

    @property
    def query_text(self) -> TextEncoder:
        """For a text or two in `image_text`'s space. With the default model it needs no torch."""
        return _query_text(self._settings.image_text) or self.image_text

    @property
    def orientation(self) -> TrialEncoder:
        # As `ImageText`, so that it shares the scorer's model where they are the same.
        return cast(TrialEncoder, _image_text(ImageText(**self._settings.orientation_encoder.model_dump())))

    @property
    def sentence(self) -> VocabularyEncoder:
        return _sentence(self._settings.sentence.model_copy(update={"eps": None}))

    @property
    def cloud(self) -> PointEncoder:
        return _cloud(self._settings.cloud_encoder)

    def classifier(self, settings: Classifier) -> ImageScorer:
        return _classifier(settings)


def load_built_in(settings: Method, with_vlm: bool) -> Iterator[object]:
    """Step by step, in the order of their use. Only those that are small, and need no download."""

    def is_at_hand(names: tuple[str, ...], model: Vlm | ImageText) -> bool:
        return (folder := on_disk(model)) is not None and is_one_of(names, model.model, folder)

    siglip = _image_text(settings.image_text) if is_at_hand(SIGLIP, settings.image_text) else None
    yield getattr(siglip, "vision", None)
    if with_vlm and not settings.vlm.base_url and is_at_hand(SMOLVLM, settings.vlm):
        yield local_vlm(settings.vlm, settings.adapter)
    if with_vlm:
        yield getattr(siglip, "text", None)


@contextmanager
def loading_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise TrimarfError(f"Can't load the model {name}: {reason}") from error


def _vlm(folder: Path, revision: str | None, adapter: Path | None, is_smolvlm: bool) -> VLM:
    """`revision` is only part of the cache's key: a folder's files can change."""
    from trimarf_assets.models.local import LocalVlm

    return LocalVlm(folder, adapter, is_smolvlm)


# The default model is asked with its adapter for captions, and without it for fields.
_small_vlm, _large_vlm = lru_cache(maxsize=2)(_vlm), lru_cache(maxsize=1)(_vlm)


@cached({}, condition=threading.Condition())
def _image_text(settings: ImageText) -> "DualEncoder":
    with loading_faults(settings.model):
        folder, revision = fetch(settings), settings.revision or revision_of(settings)
        if is_one_of(SIGLIP, settings.model, folder):
            from trimarf_assets.models.builtin.siglip import Siglip

            return Siglip(folder, revision)
        from trimarf_assets.models.image_text import OpenClipEncoder, TransformersEncoder

        return (OpenClipEncoder if settings.library == "open_clip" else TransformersEncoder)(folder, revision)


@cached({}, condition=threading.Condition())
def _query_text(settings: ImageText) -> TextEncoder | None:
    from trimarf_assets.models.builtin.texts import SiglipQueries

    with loading_faults(settings.model):
        return SiglipQueries(folder) if is_one_of(SIGLIP, settings.model, folder := fetch(settings)) else None


@cached({}, condition=threading.Condition())
def _sentence(settings: Sentence) -> VocabularyEncoder:
    return WithVocabulary(_sentence_model(settings), settings.revision or revision_of(settings))


def _sentence_model(settings: Sentence) -> TextEncoder:
    with loading_faults(settings.model):
        if is_one_of(MINILM, settings.model, folder := fetch(settings)):
            from trimarf_assets.models.builtin.texts import MiniLm

            return MiniLm(folder)
        from trimarf_assets.models.sentence import MeanPooledEncoder

        return MeanPooledEncoder(folder)


@cached({}, condition=threading.Condition())
def _classifier(settings: Classifier) -> ImageScorer:
    from trimarf_assets.models.classifier import TransformersClassifier

    with loading_faults(settings.model):
        return TransformersClassifier(fetch(settings), settings.labels)


@cached({}, condition=threading.Condition())
def _cloud(settings: CloudEncoder) -> PointEncoder:
    # As plain `ImageText`, so that the gate shares the scorer's model where they are the same.
    image_text = _image_text(ImageText(**settings.model_dump(exclude={"uni3d"})))
    if settings.uni3d is None:
        from trimarf_assets.models.projection import ProjectionEncoder

        return ProjectionEncoder(image_text)
    from trimarf_assets.models.uni3d import Uni3dEncoder

    with loading_faults(settings.uni3d.model):
        return Uni3dEncoder(fetch(settings.uni3d) / settings.uni3d.file, image_text)
