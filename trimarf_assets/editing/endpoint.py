"""An image editor behind an OpenAI-compatible `/images/edits`."""

import base64
import io
import threading
from typing import Any

from PIL import Image

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.replies import Replies
from trimarf_assets.models.endpoint import request_for
from trimarf_assets.models.endpoint_client import Client
from trimarf_assets.models.vlm import Chat
from trimarf_assets.settings.vlm import Vlm

Json = dict[str, Any]

_KEEP = "Keep the camera, the object's place in the picture, the white background and all else as they are."


class EndpointEditor(Client):
    """Requests and replies are dressed as chats, so that the cache, the retries and the budget serve both."""

    def __init__(self, settings: Vlm, replies: Replies, stop: threading.Event, price: float | None) -> None:
        super().__init__(settings, replies, stop)
        self._price = price

    def edit(self, picture: Image.Image, instruction: str) -> Image.Image | None:
        picture.save(png := io.BytesIO(), "PNG")
        chat = Chat((png.getvalue(),), (f"{instruction.rstrip('.')}. {_KEEP}",), seed=0)
        messages = request_for(self._settings.model, chat)["messages"]
        request = {"model": self._settings.model, "messages": messages, "n": 1, "max_tokens": 1}
        if not (choices := self.complete(request)["choices"]):
            return None
        try:
            edited = Image.open(io.BytesIO(base64.b64decode(choices[0]["image"]))).convert("RGBA")
        except (OSError, ValueError, Image.DecompressionBombError):
            raise TrimarfError(
                f"The endpoint {self._settings.base_url} sent no picture as `b64_json`."
            ) from None
        return Image.alpha_composite(Image.new("RGBA", edited.size, "white"), edited).convert("RGB")

    def _call(self, sent: Json) -> Any:
        picture, text = sent["messages"][0]["content"]
        png = base64.b64decode(picture["image_url"]["url"].partition(",")[2])
        return self._openai.images.with_raw_response.edit(
            model=sent["model"], image=("view.png", png, "image/png"), prompt=text["text"], size="1024x1024"
        )

    def _as_completion(self, body: Any) -> Any:
        if not (isinstance(body, dict) and body.get("data")):
            return body
        used = body.get("usage") or {}
        usage = {"prompt_tokens": used.get("input_tokens"), "completion_tokens": used.get("output_tokens")}
        choice = {"image": body["data"][0].get("b64_json") or ""}
        return {"choices": [choice], "usage": usage | {"cost": used.get("cost", self._price)}}

    def _worst_cost(self, request: Json) -> float:
        return self._price or 0.0
