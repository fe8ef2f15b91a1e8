"""The tables of a lake that are no stage's."""

from trimarf_assets.lake.perception_tables import ADAPTERS, INSTRUCTIONS
from trimarf_assets.lake.review_tables import CORRECTIONS, RATINGS
from trimarf_assets.lake.table import BATCH, BOOL, FLOAT, INT, OBJECT_ID, TEXT, TEXTS, TIME, Column, Table

FORMAT_VERSION = 2

SETTINGS = Table(
    "settings",
    "Every version of the lake's settings. The last one holds.",
    (
        Column("number", INT, "Counts from 1."),
        Column("format_version", INT, "How the lake marks its rows."),
        Column("settings", TEXT, "All the settings as JSON, with prompts and model revisions."),
        Column("changed_at", TIME, "When they were set."),
        Column("release", TEXT, "The release that stored them."),
        Column("layout", TEXT, "Digest of that release's tables, columns and stages."),
        Column("recipes", TEXT, "The recipes whose rows count as done, as JSON."),
        Column("origins", TEXT, "For upgrades, as JSON: what the user chose, and earlier releases' recipes."),
    ),
    key=("number",),
)

SOURCES = Table(
    "sources",
    "The places that objects come from.",
    (
        Column("source", TEXT, "The source's name. It stays when the source moves."),
        Column("kind", TEXT, "`folder`, `manifest`, `s3`, or the name of a data set."),
        Column("location", TEXT, "Where it is now. Empty for a data set."),
        Column("selections", TEXTS, "For a data set, the parts of it that were asked for."),
        Column("whole", BOOL, "False where only single files of the folder were named."),
        Column("headings", TEXTS, "For a manifest, its columns that `objects.metadata` holds."),
    ),
    key=("source",),
)

OBJECTS = Table(
    "objects",
    "The catalog: one row for each 3D object in the sources.",
    (
        Column("object_id", TEXT, "Given when the object enters the lake. It stays when the object moves."),
        Column("source", TEXT, "The source, as in `sources`."),
        Column(
            "source_id", TEXT, "The data set's own id. For a file its stem, or its path where stems collide."
        ),
        Column("path", TEXT, "The object's path within its source."),
        Column("uri", TEXT, "Where the object is now."),
        Column("license", TEXT, "The licence, where the source states one."),
        Column("hint", TEXT, "Its name or title. Only a recipe with `naming.hints` shows it to a model."),
        Column("up", TEXT, "The up axis, where the source declares one."),
        Column("sha256", TEXT, "Of the main file. Null where it is remote and its source gives none."),
        Column("content_hash", TEXT, "Digest of the main file and its side files."),
        Column("size", INT, "Bytes."),
        Column("files", TEXTS, "The files that it is made of, relative to the source."),
        Column("stamp", TEXT, "Digest of their sizes and times or, if remote, of what the source says."),
        Column("missing", BOOL, "Whether the file has gone from its source."),
        Column("error_kind", TEXT, "Set where the file could not be opened."),
        Column("error", TEXT, "Why it could not be opened."),
        BATCH,
        Column("first_batch", TEXT, "The partition that first held this content, whose work it shares."),
        Column("position", INT, "The order in which objects entered the lake."),
        Column("added_at", TIME, "When it entered the lake."),
        Column("export_id", TEXT, "Its `id` in exports, which never changes."),
        Column("place_id", TEXT, "Once it has moved, the digest of its source's name and its path there."),
        Column("metadata", TEXT, "Its manifest's other columns, as a JSON object of texts."),
    ),
    key=("object_id",),
)
TURN = "(position << 24) + (md5_number_lower(object_id) >> 40)::BIGINT"
"""SQL for a number that orders `objects` and tells them apart. Sources catalogued at once share positions."""

GROUPS = Table(
    "groups",
    "The objects that have one shape, and their split. A row is written once for each content of an object.",
    (
        OBJECT_ID,
        Column("content_hash", TEXT, "The content that was grouped."),
        Column("group_id", TEXT, "The same for turned, rescaled, recoloured and re-exported copies."),
        Column("split", TEXT, "The group's. A manifest's own `split` outranks it in `traits`."),
        Column("similarity", FLOAT, "The share of its surface that lay on the group's first object."),
        Column("recipe", TEXT, "Digest of the settings `duplicates` and `splits`."),
    ),
    key=("object_id", "content_hash"),
    reads=("objects", "shapes", "point_clouds"),
)

DUPLICATES = Table(
    "duplicates",
    "The later objects of each group, each pointing at the earliest whose file is still there.",
    (
        OBJECT_ID,
        Column("original_id", TEXT, "The earliest object that it duplicates."),
        Column("similarity", FLOAT, "As in `groups`."),
    ),
    key=("object_id",),
    reads=("objects", "groups"),
)

REVIEW_DECISIONS = Table(
    "review_decisions",
    "What people decided about captions. Rows are only ever added.",
    (
        Column("decision_id", TEXT, "Unique."),
        OBJECT_ID,
        Column("content_hash", TEXT, "The content that was looked at. The decision lapses if that changes."),
        Column("decision", TEXT, "`accept`, `pick` (a rival candidate), `edit`, `reject` or `undo`."),
        Column("caption", TEXT, "The caption that was approved. Null for `reject` and `undo`."),
        Column("name", TEXT, "The name that goes with it."),
        Column("shown", TEXT, "The pipeline's caption at the time."),
        Column("shown_view", TEXT, "The view that led it."),
        Column("picked_view", TEXT, "The view of the rival that was picked."),
        Column("undoes", TEXT, "For `undo`, the decision that no longer holds."),
        Column("reviewer", TEXT, "Who decided."),
        Column("decided_at", TIME, "When."),
        Column("replaces", TEXT, "The decision that held, and that the reviewer saw."),
    ),
    key=("decision_id",),
)

REMOVALS = Table(
    "removals",
    "Objects that were taken down, and that no catalog run may bring back.",
    (
        OBJECT_ID,
        Column("removed_at", TIME, "When."),
        Column("place_id", TEXT, "As it was in `objects`."),
        Column("contents", TEXTS, "Digests of its content, which is refused under any name."),
        Column("refused_at", TEXTS, "Digests of the other places where that content has turned up."),
    ),
    key=("object_id",),
)

DOWNLOADS = Table(
    "downloads",
    "The files that were read for the objects of manifests and S3 prefixes, to tell when they change.",
    (
        OBJECT_ID,
        BATCH,
        Column("content_hash", TEXT, "The content that they made up."),
        Column("paths", TEXTS, "The main file, then the side files that it names."),
        Column("sha256s", TEXTS, "Of each. Null for one that was not there."),
        Column("validators", TEXTS, "Each one's ETag, or else its date and size, where its host gave them."),
    ),
    key=("object_id",),
)

EVALUATIONS = Table(
    "evaluations",
    "Every figure that `trimarf evaluate` has measured.",
    (
        Column("evaluated_at", TIME, "When."),
        Column("labels", TEXT, "The name of the labels' file or folder."),
        Column("variant", TEXT, "`lake`, or a variant's name."),
        Column("metric", TEXT, "What was measured."),
        Column("value", FLOAT, "The figure."),
        Column("low", FLOAT, "The lower end of its 95% confidence interval."),
        Column("high", FLOAT, "The upper end."),
        Column("objects", INT, "How many objects it was measured on."),
        Column("self_judged", BOOL, "Whether an encoder that helps to choose captions computed it."),
    ),
    key=("evaluated_at", "variant", "metric"),
)

OWN_TABLES = (
    *(SOURCES, OBJECTS, GROUPS, DUPLICATES, REVIEW_DECISIONS, RATINGS, REMOVALS, EVALUATIONS),
    *(CORRECTIONS, DOWNLOADS, INSTRUCTIONS, ADAPTERS, SETTINGS),
)
