"""The review page's server."""

import socket
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import uvicorn
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.faults import FAULTS, one_line
from trimarf_assets.lake.pictures import data_url
from trimarf_assets.lake.store import Lake
from trimarf_assets.review import decisions, evidence, listing
from trimarf_assets.review.guard import error, guard
from trimarf_assets.review.listing import Filter, Text
from trimarf_assets.review.rating import Comparison, Rating

if TYPE_CHECKING:
    from trimarf_assets.ask.asking import Asker

_PAGE, _HITS, _THUMBNAIL = 60, 1000, 256
Asked = TypeVar("Asked", bound=BaseModel)


class Nothing(BaseModel):
    pass


class Search(Filter):
    like: Text = ""
    """A text or an `object_id` to rank by."""


class OneObject(BaseModel):
    object_id: Text
    batch: Text
    content_hash: Text


class SomeObjects(BaseModel):
    object_ids: list[Text] = Field(max_length=_PAGE)
    batches: list[Text] = Field(max_length=_PAGE)


class Question(BaseModel):
    object_id: Text
    question: Text


class Desk:
    """What the page can ask for. It keeps nothing of the lake, so runs and other reviewers show at once."""

    def __init__(self, lake: Lake, reviewer: str, against: str | None) -> None:
        self._lake, self._reviewer = lake, reviewer
        self._comparison = Comparison(lake, against, reviewer) if against else None
        self._models = threading.Lock()

    def about(self, _: Nothing) -> dict:
        against = self._comparison and self._comparison.name
        facets = listing.facets(self._lake)
        return {"lake": str(self._lake), "reviewer": self._reviewer, "against": against, "facets": facets}

    def objects(self, wanted: Search) -> dict:
        if not wanted.like.strip():
            rows = listing.page(self._lake, wanted, _PAGE)
            return {"rows": rows, "more": len(rows) == _PAGE}
        from trimarf_assets.search.finding import by_text

        with self._models:
            hits = by_text(self._lake, wanted.like, _HITS)
        return {"rows": listing.among_hits(self._lake, wanted, hits)[:_PAGE], "more": False}

    def total(self, wanted: Filter) -> int:
        return listing.total(self._lake, wanted)

    def evidence(self, wanted: OneObject) -> dict:
        return evidence.evidence(self._lake, wanted.batch, wanted.object_id, wanted.content_hash)

    def thumbnails(self, wanted: SomeObjects) -> dict:
        return evidence.thumbnails(self._lake, set(wanted.batches), wanted.object_ids, _THUMBNAIL)

    def decide(self, decision: decisions.Decision) -> dict:
        return decisions.record(self._lake, self._reviewer, [decision])[0]

    def ask(self, asked: Question) -> dict:
        with self._models:
            answer = self._asker.ask(asked.object_id, asked.question)
        picture = answer.picture and data_url(answer.picture)
        return {"text": answer.text, "used_points": answer.used_points, "picture": picture}

    def pairs(self, _: Nothing) -> dict:
        return self._compared.deal()

    def rate(self, rating: Rating) -> None:
        self._compared.rate(rating)

    def results(self, _: Nothing) -> list[dict]:
        return self._compared.results()

    @property
    def _compared(self) -> Comparison:
        if self._comparison is None:
            raise TrimarfError("There is no other lake. Start with: trimarf review --against LAKE")
        return self._comparison

    @cached_property
    def _asker(self) -> "Asker":
        from trimarf_assets.ask.asking import Asker

        return Asker(self._lake)


def application(desk: Desk) -> Starlette:
    routes = [
        _route("GET", desk.about, Nothing),
        _route("GET", desk.objects, Search),
        _route("GET", desk.total, Filter),
        _route("GET", desk.evidence, OneObject),
        _route("POST", desk.thumbnails, SomeObjects),
        _route("POST", desk.decide, decisions.Decision),
        _route("POST", desk.ask, Question),
        _route("POST", desk.pairs, Nothing),
        _route("POST", desk.rate, Rating),
        _route("GET", desk.results, Nothing),
    ]
    page = Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Starlette(routes=[*routes, page], middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


def serve(lake: Lake, reviewer: str, against: str | None, port: int, ready: Callable[[str], None]) -> None:
    desk = Desk(lake, reviewer, against)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as fault:
        raise TrimarfError(f"Can't listen on port {port} ({fault.strerror}). Give another --port.") from None
    with listener:
        ready(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        config = uvicorn.Config(application(desk), log_level="warning", proxy_headers=False, ws="none")
        uvicorn.Server(config).run([listener])


def _route(method: str, answer: Callable[[Asked], Any], asked: type[Asked]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if method == "POST":
                given = asked.model_validate_json(await request.body())
            else:
                given = asked.model_validate(dict(request.query_params))
            result = await run_in_threadpool(answer, given)
        except ValidationError as fault:
            return error(decisions.complaint(fault), 422)
        except FAULTS as fault:
            return error(one_line(fault), 400 if isinstance(fault, TrimarfError) else 503)
        return Response(to_json(result, inf_nan_mode="null"), media_type="application/json")

    return Route(f"/api/{answer.__name__}", endpoint, methods=[method])
