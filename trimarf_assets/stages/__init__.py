"""One file for each stage. `@stage` declares it, and the engine finds every file in this folder.

Each query reads these declarations, so a stage imports its method inside its function.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from trimarf_assets.errors import BadObject
from trimarf_assets.lake.layout import Declaration
from trimarf_assets.lake.table import BOOL, FLOAT, TEXT, TEXTS, USAGE, Column, stage_table
from trimarf_assets.models import Models

if TYPE_CHECKING:
    from trimarf_assets.agents.subject import Subject
    from trimarf_assets.settings import Settings
    from trimarf_assets.settings.geometry import MeshOptions

Row: TypeAlias = dict[str, Any]
Columns: TypeAlias = Mapping[str, tuple[str, str]]
"""Each column's type and description, by its name."""
Objects: TypeAlias = Sequence["Subject"]
Outcome: TypeAlias = Row | list[Row] | BadObject
"""One object's row or rows, or why it has none. With an empty list it stays pending."""
Outcomes: TypeAlias = Iterable[Outcome]
"""One for each object, in order."""

VIEW: Columns = {"view": (TEXT, "The view, as in `renders`.")}
NAME: Columns = {
    "name": (TEXT, "What the object is, in at most five words. Null until a recipe has named it."),
    "name_certainty": (FLOAT, "How far the VLM and the encoder agree on the name, from 0 to 1."),
    "other_names": (TEXTS, "The runners-up, best first."),
}
DETAILS: Columns = {
    "short_caption": (TEXT, "The object in one short phrase."),
    "long_caption": (TEXT, "A paragraph, where the VLM wrote one with the caption."),
    "gist": (TEXT, "The caption in plain English, where the VLM gave that too. It is only for checks."),
    "colors": (TEXTS, "The colours that the caption states."),
    "materials": (TEXTS, "The materials that the caption states."),
    "tags": (TEXTS, "Search terms for what the caption states."),
    "cut_off": (BOOL, "Whether the caption ran into the token limit."),
}
"""What comes with a caption. `gated_captions` fills in what the VLM did not give."""
TRUTH: Columns = {
    "caption_truth": (FLOAT, "The chance that the first clause is true. Only the taught VLM's.")
}


class Tools(Models, Protocol):
    """What a stage computes with: the settings, the models, and the mesh workers."""

    settings: "Settings"

    def meshes(self, objects: Objects, options: "MeshOptions") -> Outcomes:
        """Hands the objects' files to the workers. Reading the outcomes waits for them."""
        ...


Compute: TypeAlias = Callable[[Objects, Tools], Outcomes]


@dataclass(frozen=True, eq=False, kw_only=True)
class Stage(Declaration):
    compute: Compute
    notes: frozenset[str]
    workers: "Callable[[Settings], MeshOptions] | None"
    asks_vlm: Callable[["Settings"], bool]
    shows: Sequence[str]
    best_first: str | None

    @property
    def result(self) -> list[str]:
        """The columns whose change redoes the later stages."""
        return [column.name for column in self.table.own if column.name not in self.notes]


def stage(
    *,
    reads: Sequence[str],
    columns: Columns,
    key: Sequence[str] = (),
    notes: Columns | None = None,
    settings: Callable[["Settings"], Sequence[Any]] = lambda settings: [],
    version: int = 1,
    workers: "Callable[[Settings], MeshOptions] | None" = None,
    asks_vlm: Callable[["Settings"], bool] | None = None,
    hinted: Callable[["Settings"], bool] = lambda settings: False,
    after_review: bool = False,
    shows: Sequence[str] = (),
    best_first: str | None = None,
    parts: Callable[["Settings"], list[dict[str, Any]]] | None = None,
) -> Callable[[Compute], Stage]:
    """Make a stage of a function. Its name names the table, and its docstring describes it.

    Args:
        reads: The stages whose rows it is given. With `objects`, it may open the 3D file.
        columns: What it finds. Later stages are redone for an object only if these come out different.
        key: The columns that tell an object's rows apart, if it has several.
        notes: Further columns. Later stages can read them, but are not redone for a change in them alone.
        settings: The sections and values that shape its rows.
        version: Raised when its code gives other rows. Stored ones then count as old, and stay.
        workers: For a stage that does nothing but mesh work, the options of that work.
        asks_vlm: When it asks the VLM. Its table then gets the columns that count the cost.
        hinted: When it is shown the file's name.
        after_review: It is made only on request, for accepted objects, and is given their row of `captions`.
            It has a column `caption`, and its rows lapse when the accepted caption changes.
        shows: The columns to print beside the pictures in Dagster's preview.
        best_first: The order of an object's rows there, in SQL. Without one, that of `key`.
        parts: The pieces of its work that the user chooses, each with a `name` and a `digest`. Without any it
            is idle. It is also given its own stored rows, so that it can keep the pieces that are done.
    """

    def declare(compute: Compute) -> Stage:
        remarks = [Column(name, *about) for name, about in (notes or {}).items()]
        remarks += USAGE if asks_vlm else ()
        return Stage(
            table=stage_table(
                compute.__name__,
                " ".join((compute.__doc__ or "").split()),
                [*(Column(name, *about) for name, about in columns.items()), *remarks],
                reads=(*reads, *(["captions"] if after_review else [])),
                key=tuple(key),
                after_review=after_review,
            ),
            settings=settings,
            version=version,
            hinted=hinted,
            after_review=after_review,
            parts=parts,
            compute=compute,
            notes=frozenset(column.name for column in remarks),
            workers=workers,
            asks_vlm=asks_vlm or (lambda settings: False),
            shows=shows,
            best_first=best_first,
        )

    return declare


def each(objects: Objects, rows: Callable[["Subject"], Outcome]) -> Iterator[Outcome]:
    """A `BadObject` that `rows` raises becomes that object's failure, and the others go on."""
    for subject in objects:
        try:
            yield rows(subject)
        except BadObject as fault:
            yield fault
