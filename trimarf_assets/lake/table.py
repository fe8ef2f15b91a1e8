"""How a table is declared. Delta schemas, Dagster's column metadata and the docs are made from this."""

from dataclasses import dataclass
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

    @property
    def field(self) -> "pa.Field":
        import pyarrow as pa  # a query needs none of it, and it is slow to load

        name = self.type.removesuffix("[]")
        item = pa.timestamp("us", "UTC") if name == TIME else pa.type_for_alias(_ARROW[name])
        return pa.field(self.name, item if name == self.type else pa.list_(item))


OBJECT_ID = Column("object_id", TEXT, "The object, as in `objects`.")
BATCH = Column("batch", TEXT, "The object's partition.")
BOOKKEEPING = (
    BATCH,
    Column("content_hash", TEXT, "The content that the row describes."),
    Column("fingerprint", TEXT, "Digest of the content and of all the settings that shaped the row."),
    Column("inputs", TEXTS, "The fingerprints of the rows that this one was made from."),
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

    @cached_property
    def schema(self) -> "pa.Schema":
        import pyarrow as pa

        return pa.schema([column.field for column in self.columns])


def stage_table(
    name: str, description: str, *columns: Column, reads: tuple[str, ...], key: tuple[str, ...] = ()
) -> Table:
    """A stage's table. The stage gives `object_id` and `columns`; the runner adds the bookkeeping."""
    return Table(name, description, (OBJECT_ID, *columns, *BOOKKEEPING), ("object_id", *key), reads)
