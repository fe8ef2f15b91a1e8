"""What people say beside their decisions about captions."""

from trimarf_assets.lake.table import INT, OBJECT_ID, TEXT, TIME, Column, Table

CORRECTIONS = Table(
    "review_corrections",
    "What people put in place of an object's traits and fields. Rows are only added, and the last holds.",
    (
        Column("correction_id", TEXT, "Unique."),
        OBJECT_ID,
        Column("content_hash", TEXT, "The content that was looked at. A correction lapses if that changes."),
        Column("kind", TEXT, "`trait` or `field`."),
        Column("name", TEXT, "Its column in `traits` or in `captions`."),
        Column("value", TEXT, "As text, such as `true` or `0.25`. Null takes the correction back."),
        Column("reviewer", TEXT, "Who corrected it."),
        Column("corrected_at", TIME, "When."),
    ),
    key=("correction_id",),
)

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
