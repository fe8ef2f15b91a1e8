"""Which adapter a lake has, and where its weights lie. Imports no torch."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from trimarf_assets.agents.subject import Row
from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.perception_tables import ADAPTERS
from trimarf_assets.lake.place import Place
from trimarf_assets.lake.store import Lake
from trimarf_assets.settings import Settings
from trimarf_assets.settings.perception import Training
from trimarf_assets.settings.vlm import Vlm

if TYPE_CHECKING:
    from trimarf_assets.perception.model import PointVlm


def has_extra() -> bool:
    return bool(find_spec("peft") and find_spec("accelerate"))


def check_trainable(settings: Settings) -> None:
    if not has_extra():
        raise TrimarfError("Training needs the `perception` extra: uv sync --extra perception")
    if settings.vlm.base_url and settings.perception.training.model is None:
        raise TrimarfError(
            "An endpoint can't be trained. Name a VLM for this machine, such as "
            f"--set perception.training.model={Vlm().model}"
        )


def base_vlm(settings: Settings) -> Vlm:
    """The VLM that training adapts."""
    from trimarf_assets.models.revisions import revision_of

    if (model := settings.perception.training.model) is not None:
        return Vlm(model=model, revision=revision_of(Vlm(model=model)))
    return settings.vlm


def latest(lake: Lake) -> Row | None:
    """The row of the adapter that was finished last."""
    return max(lake.small_rows(ADAPTERS.name), key=lambda row: row["trained_at"], default=None)


def weights(lake: Lake, adapter_id: str) -> Place:
    return lake.place / "weights" / f"{adapter_id}.safetensors"


def checkpoint(lake: Lake, adapter_id: str) -> Place:
    return weights(lake, f"{adapter_id}.checkpoint")


def features(lake: Lake, vlm: Vlm) -> Path:
    """A folder for what the VLM's vision tower makes of the lake's pictures."""
    return lake.path / "derived" / "features" / digest(vlm.identity())


def load(lake: Lake, row: Row) -> "PointVlm":
    from trimarf_assets.models.revisions import fetch
    from trimarf_assets.perception.model import PointVlm

    place = weights(lake, row["adapter_id"])
    if (stored := place.read()) is None:
        raise TrimarfError(
            f"The adapter's weights are gone from {place.uri}. `trimarf train` makes them again."
        )
    vlm = Vlm(model=row["vlm"], revision=row["vlm_revision"])
    rank = Training.model_validate_json(row["settings"]).rank
    return PointVlm.load(fetch(vlm), stored, rank, features(lake, vlm))
