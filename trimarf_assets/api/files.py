"""Captioning from Python, with no lake: the same agents and settings as `trimarf run`."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

from trimarf_assets.agents.forms import ALWAYS_ASKED, answers_in
from trimarf_assets.api import File, Profile, as_options
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.engine.one_file import Rows, rows_of_files
from trimarf_assets.engine.tools import release_mesh_workers
from trimarf_assets.errors import BadObject
from trimarf_assets.lake.replies import Replies
from trimarf_assets.models.revisions import pin
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import change

_AT_ONCE = 8
_TURN = threading.Lock()
"""All captioners share the process's models and workers, which are not safe to use from two threads."""


@dataclass(frozen=True)
class Caption:
    """What the agents made of one file. The fields are those of a lake's `captions` and `gated_captions`."""

    path: Path
    name: str
    """What the object is, in at most five words."""
    caption: str
    short_caption: str
    long_caption: str | None = field(default=None, kw_only=True)
    """A paragraph, where the VLM wrote one with the caption."""
    colors: tuple[str, ...]
    materials: tuple[str, ...]
    tags: tuple[str, ...]
    score: float
    similarity: float | None
    """Cosine of the point cloud and the caption. None without the gate."""
    status: Literal["accepted", "review"]
    reasons: tuple[str, ...]
    """Why a person should look. Empty if the caption is accepted."""
    views: Mapping[str, bytes] = field(repr=False)
    """JPEG pictures, by the camera's name."""
    fields: Mapping[str, str | bool | float | None] = field(default_factory=dict, kw_only=True)
    """The answer to each of the settings' `fields`."""

    def __str__(self) -> str:
        return self.caption


@dataclass(frozen=True)
class Failure:
    """A file that could not be captioned, as in a lake's `failures`."""

    path: Path
    kind: str
    reason: str


class Captioner:
    """Captions any number of files under one set of settings. Models are loaded on first use.

    `profile` and `settings` are what `--profile` and `--set` take.
    """

    def __init__(self, profile: Profile = "default", settings: Mapping[str, Any] | None = None) -> None:
        self.settings: Settings = pin(change(None, *as_options(profile, settings)))
        self._scratch: TemporaryDirectory[str] | None = None

    def caption(self, path: File) -> Caption:
        """Raises BadObject for a file that can't be captioned."""
        [result] = self.caption_all([path])
        if isinstance(result, Failure):
            raise BadObject(result.kind, result.reason)
        return result

    def caption_all(self, paths: Iterable[File]) -> Iterator[Caption | Failure]:
        """One result for each file, in order. A few files at a time go through each model together."""
        if isinstance(paths, str | PathLike):
            raise TypeError("caption_all takes several files, such as a list. For one, call caption.")
        queue = (Path(path).expanduser() for path in paths)
        until = ["review_flags", "trait_scores", *(["field_answers"] if self.settings.fields else [])]
        while files := list(islice(queue, _AT_ONCE)):
            with _TURN:
                found = rows_of_files(files, self.settings, until, self._replies())
            yield from (_result(file, rows, self.settings) for file, rows in zip(files, found, strict=True))

    def close(self) -> None:
        """Stop the mesh workers, and forget an endpoint's replies. Local models stay loaded."""
        with _TURN:
            release_mesh_workers()
            if self._scratch:
                self._scratch.cleanup()
                self._scratch = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _replies(self) -> Replies:
        """One ledger for all calls, so that `vlm.budget` and the rate limit hold across them."""
        self._scratch = self._scratch or TemporaryDirectory(prefix="trimarf-", ignore_cleanup_errors=True)
        return Replies(open_lake(self._scratch.name), "", "")


def caption(path: File, profile: Profile = "default", settings: Mapping[str, Any] | None = None) -> Caption:
    """Caption one model file. Raises BadObject for a bad file, and TrimarfError for any other fault."""
    with Captioner(profile, settings) as captioner:
        return captioner.caption(path)


def _trait_reasons(rows: Rows) -> list[str]:
    """As a lake's `stg_opinions` gives them."""
    scores = rows["trait_scores"].row(0, named=True)
    said = answers_in(rows["candidate_captions"].iter_rows(named=True), ALWAYS_ASKED)
    several = said.get("is_multi_object")
    is_several = several == "true" if several else scores["multi_object_score"] >= 0.5
    reasons = {
        "nsfw": scores["is_nsfw"] or said.get("is_nsfw") == "true",
        "several_objects": is_several and scores["review_several_objects"],
    }
    return [reason for reason, holds in reasons.items() if holds]


def _result(path: Path, rows: Rows | BadObject, settings: Settings) -> Caption | Failure:
    if isinstance(rows, BadObject):
        return Failure(path, rows.kind, rows.reason)
    gated = rows["gated_captions"].row(0, named=True)
    reasons = (*rows["review_flags"]["reasons"][0], *_trait_reasons(rows))
    answers = rows["field_answers"].select("field", "value").iter_rows() if settings.fields else ()
    return Caption(
        path,
        **{name: gated[name] for name in ("name", "caption", "short_caption", "score", "similarity")},
        long_caption=gated["long_caption"],
        colors=tuple(gated["colors"]),
        materials=tuple(gated["materials"]),
        tags=tuple(gated["tags"]),
        status="review" if reasons else "accepted",
        reasons=reasons,
        views=dict(rows["renders"].select("view", "image").iter_rows()),
        fields={name: settings.fields[name].typed(value) for name, value in answers},
    )
