"""What people say when they compare two lakes."""

from trimarf_assets.lake.table import INT, OBJECT_ID, TEXT, TIME, Column, Table

RATINGS = Table(
    "ratings",
    "Blind ratings of an object's caption in this lake beside its caption in another. Rows are only added.",
    (
        Column("rating_id", TEXT, "Unique."),
        OBJECT_ID,
        Column("other_lake", TEXT, "Where the other caption came from."),
        Column("caption", TEXT, "This lake's caption."),
        Column("other_caption", TEXT, "The other lake's."),
        Column("rating", INT, "For this lake's caption, from 1 (wrong) to 5. Null takes a rating back."),
        Column("other_rating", INT, "For the other lake's."),
        Column("reviewer", TEXT, "Who rated."),
        Column("rated_at", TIME, "When."),
    ),
    key=("rating_id",),
)
