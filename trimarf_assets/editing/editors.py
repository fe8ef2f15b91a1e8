"""The one protocol that image editors share, and the choice between them."""

import threading
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol

from PIL import Image
from pydantic import ValidationError

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.replies import Replies
from trimarf_assets.settings.vlm import Vlm


class ImageEditor(Protocol):
    def edit(self, picture: Image.Image, instruction: str) -> Image.Image | None:
        """The same view after the change, at any size. None where the editor declines the picture."""
        ...


@dataclass(frozen=True)
class EditorChoice:
    model: str
    """A Hugging Face id or a folder; with `url`, the endpoint's name for the model."""
    url: str | None = None
    key_env: str | None = None
    price: float | None = None
    """US dollars a picture."""

    def load(self, vlm: Vlm, replies: Replies) -> ImageEditor:
        """An endpoint shares the VLM's budget and ledger, but neither its key nor its prices."""
        if self.url is None:
            need_extra("An image editor on this machine")
            from trimarf_assets.editing.diffusion import DiffusersEditor

            return DiffusersEditor(self.model)
        from trimarf_assets.editing.endpoint import EndpointEditor

        if vlm.budget is not None and self.price is None:
            raise TrimarfError("vlm.budget can't be kept unless --editor-price says what a picture costs.")
        try:
            settings = Vlm(
                model=self.model,
                base_url=self.url,
                api_key_env=self.key_env,
                **vlm.model_dump(include={"budget", "timeout", "patience"}),
            )
        except ValidationError as error:
            fault = error.errors()[0]
            option = "--editor-url" if fault["loc"] == ("base_url",) else "--editor-key-env"
            raise TrimarfError(f"{option} {fault['msg'].removeprefix('Value error, ')}.") from None
        return EndpointEditor(settings, replies, threading.Event(), self.price)


def need_extra(what: str) -> None:
    if not all(map(find_spec, ("diffusers", "gsplat", "skimage"))):
        raise TrimarfError(f"{what} needs the `editing` extra: uv sync --extra editing")
