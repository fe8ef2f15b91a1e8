"""How a table is declared. Delta schemas, Dagster's column metadata and the docs are made from this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

TEXT, INT, FLOAT, BOOL, BYTES, TIME = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "BLOB", "TIMESTAMPTZ"
TEXTS, FLOATS, VECTOR = "VARCHAR[]", "DOUBLE[]", "FLOAT[]"
_ARROW = {TEXT: "string", INT: "int64", FLOAT: "float64", BOOL: "bool", BYTES: "binary", "FLOAT": "float32"}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As DuckDB names it."""
    description: str
    stands_in: str | None = None
    """The column whose value is read in its place, in rows from before it was added."""

    @property
    def field(self) -> "pa.Field":
        import pyarrow as pa  # a query needs none of it, and it is slow to load

        name = self.type.removesuffix("[]")
        item = pa.timestamp("us", "UTC") if name == TIME else pa.type_for_alias(_ARROW[name])
        return pa.field(self.name, item if name == self.type else pa.list_(item))


OBJECT_ID = Column("object_id", TEXT, "The object, as in `objects`.")
BATCH = Column("batch", TEXT, "The object's partition.")
USAGE = (
    Column("images", INT, "Images sent to the VLM. Each request is counted on one row, so sums are true."),
    Column("input_tokens", INT, "Tokens sent, counted like `images`."),
    Column("output_tokens", INT, "Tokens received, counted like `images`."),
    Column("cost", FLOAT, "US dollars, counted like `images`."),
)
_RECIPE = Column(
    "recipe", TEXT, "Digest of the content, and of this stage's version and settings.", "fingerprint"
)
BOOKKEEPING = (
    BATCH,
    Column("content_hash", TEXT, "The content that the row describes."),
    _RECIPE,
    Column("inputs", TEXTS, "The `result` of each stage that the row was made from."),
    Column("fingerprint", TEXT, "Digest of `recipe` and `inputs`: all that shaped the row."),
    Column("result", TEXT, "Digest of what the stage found for the object.", "fingerprint"),
    Column("error_kind", TEXT, "Set only on the one row that stands for a failed object."),
    Column("error", TEXT, "Why the object failed."),
    Column("seconds", FLOAT, "This row's share of the stage's wall time."),
    Column("run_id", TEXT, "The Dagster run that wrote the row."),
    Column("updated_at", TIME, "When the row was written."),
)


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    """Columns that are unique together."""
    reads: tuple[str, ...] = ()
    """For a stage, the tables that its rows are made from."""

    @property
    def partitioned(self) -> bool:
        return BATCH in self.columns

    @property
    def own(self) -> list[Column]:
        """Of a stage's columns, those that its function fills."""
        added = {column.name for column in (OBJECT_ID, *BOOKKEEPING)}
        return [column for column in self.columns if column.name not in added]

    @cached_property
    def schema(self) -> "pa.Schema":
        import pyarrow as pa

        return pa.schema([column.field for column in self.columns])


def stage_table(
    name: str,
    description: str,
    columns: Sequence[Column],
    reads: tuple[str, ...],
    key: tuple[str, ...],
    after_review: bool,
) -> Table:
    """A stage's table. The stage gives `columns`; the engine adds the object and the bookkeeping."""
    # In format 1, the fingerprint of a row made after review also digested its caption.
    recipe = replace(_RECIPE, stands_in="content_hash") if after_review else _RECIPE
    bookkeeping = (recipe if column is _RECIPE else column for column in BOOKKEEPING)
    return Table(name, description, (OBJECT_ID, *columns, *bookkeeping), ("object_id", *key), reads)
