"""Which exact weights the settings stand for, and where they lie."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import (
    HFValidationError,
    LocalEntryNotFoundError,
    RevisionResolutionError,
)

from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings.calibrations import calibrated
from trimarf_assets.settings.encoders import ImageText, OrientationEncoder, Sentence, Uni3d
from trimarf_assets.settings.method import Method, file_digest
from trimarf_assets.settings.traits import Classifier
from trimarf_assets.settings.vlm import Vlm

M = TypeVar("M", bound=Method)
Model = Vlm | ImageText | OrientationEncoder | Sentence | Uni3d | Classifier


def pin(settings: M) -> M:
    """The settings with every missing revision filled in, and the threshold and eps of known encoders."""
    values = settings.model_dump()
    for key, model in local_models(settings).items():
        section = values
        for part in key.split("."):
            section = section[part]
        section["revision"] = model.revision or revision_of(model)
        if _is_folder(model):
            section["model"] = str(_folder(model).resolve())
    if (adapter := settings.taught.own_adapter) and not settings.taught.revision:
        if not adapter.is_file():
            raise TrimarfError(f"There is no file {adapter} (taught.adapter).")
        values["taught"] |= {"adapter": str(adapter.resolve()), "revision": file_digest(adapter)}
    return calibrated(type(settings).model_validate(values))


def local_models(settings: Method) -> dict[str, Model]:
    """The models that run on this machine, by the name of their settings."""
    models = {
        "vlm": None if settings.vlm.base_url else settings.vlm,
        "image_text": settings.image_text,
        "orientation_encoder": settings.orientation_encoder,
        "sentence": settings.sentence,
        "cloud_encoder": settings.cloud_encoder,
        "cloud_encoder.uni3d": settings.cloud_encoder.uni3d,
        "traits.nsfw_classifier": settings.traits.nsfw_classifier,
        "traits.aesthetic_classifier": settings.traits.aesthetic_classifier,
    }
    return {key: model for key, model in models.items() if isinstance(model, Model)}


def cached(settings: Method) -> dict[str, Path | None]:
    """Each local model's folder by the model's name, or None where it has yet to be downloaded."""
    return {model.model: on_disk(model) for model in local_models(settings).values()}


def revision_of(model: Model) -> str:
    """A hub model's commit, from the cache if it is there so that this works offline; a folder's digest."""
    if _is_folder(model):
        digest = hashlib.sha256()
        for path in sorted({p for pattern in _patterns(model) for p in _folder(model).glob(pattern)}):
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:40]
    if folder := on_disk(model):
        return folder.name
    with _hub_faults(model):
        return str(HfApi().resolve_revision(model.model).resolved)


def fetch(model: Model) -> Path:
    """The model's folder, downloaded if need be."""
    if folder := on_disk(model):
        return folder
    with _hub_faults(model):
        return _snapshot(model)


def on_disk(model: Model) -> Path | None:
    if _is_folder(model):
        return _folder(model)
    with _hub_faults(model):
        try:
            folder = _snapshot(model, local_files_only=True)
        except LocalEntryNotFoundError:
            return None
    # Another program may have cached only the configuration.
    return folder if any(folder.glob(_patterns(model)[0])) else None


def _snapshot(model: Model, **options: Any) -> Path:
    where = snapshot_download(
        model.model,
        revision=model.revision,
        allow_patterns=_patterns(model),
        ignore_patterns=["onnx/*"],
        **options,
    )
    return Path(str(where))


def _patterns(model: Model) -> list[str]:
    """The files that a model needs, its weights first."""
    if isinstance(model, Uni3d):
        return [model.file]
    is_open_clip = isinstance(model, ImageText) and model.library == "open_clip"
    return [
        "open_clip*.safetensors" if is_open_clip else "model*.safetensors",
        "*.json",
        "*.txt",
        "*.model",
        "*.jinja",
    ]


def _folder(model: Model) -> Path:
    return Path(model.model).expanduser()


def _is_folder(model: Model) -> bool:
    return _folder(model).is_dir()


@contextmanager
def _hub_faults(model: Model) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise TrimarfError(f"The model {model.model} is neither a folder nor a Hugging Face id.") from error
    except (OSError, RevisionResolutionError) as error:
        raise TrimarfError(
            f"Can't get the model {model.model} from Hugging Face ({type(error).__name__}): "
            "check its name, your access to it, and the network."
        ) from error
