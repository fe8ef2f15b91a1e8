"""Tables of the stages that run the three agents."""

from trimarf_assets.lake.table import BOOL, FLOAT, FLOATS, INT, TEXT, TEXTS, VECTOR, Column, stage_table

_VIEW = Column("view", TEXT, "The view, as in `renders`.")
_USAGE = (
    Column("images", INT, "Images sent to the VLM. Each request is counted on one row, so sums are true."),
    Column("input_tokens", INT, "Tokens sent, counted like `images`."),
    Column("output_tokens", INT, "Tokens received, counted like `images`."),
    Column("cost", FLOAT, "US dollars, counted like `images`."),
)
_NAME = (
    Column("name", TEXT, "What the object is, in at most five words. Null until a recipe has named it."),
    Column("name_certainty", FLOAT, "How far the VLM and the encoder agree on the name, from 0 to 1."),
    Column("other_names", TEXTS, "The runners-up, best first."),
)

VIEW_EMBEDDINGS = stage_table(
    "view_embeddings",
    "Each view that is not blank, as the image-text encoder sees it.",
    _VIEW,
    Column("embedding", VECTOR, "A unit vector."),
    reads=("renders",),
    key=("view",),
)

CLOUD_EMBEDDINGS = stage_table(
    "cloud_embeddings",
    "Each point cloud, as the gate's encoder sees it.",
    Column("embedding", VECTOR, "A unit vector."),
    reads=("point_clouds",),
)

CANDIDATE_CAPTIONS = stage_table(
    "candidate_captions",
    "Every dialogue that the VLM held about a view.",
    _VIEW,
    Column("kind", TEXT, "`name` where the VLM was only asked what the object is, else `description`."),
    Column("sample", INT, "Which of the view's dialogues this is."),
    Column("turns", TEXTS, "The answer to each turn, as the VLM gave it."),
    Column("text", TEXT, "The last answer: the candidate."),
    Column("confidence", FLOAT, "Mean |log p| of its tokens; lower is surer. Null if the VLM gives none."),
    Column("logprob", FLOAT, "The sum of its tokens' log-probabilities."),
    Column("cut_off", BOOL, "Whether it ran into the token limit."),
    *_NAME,
    *_USAGE,
    reads=("renders", "view_embeddings"),
    key=("view", "kind", "sample"),
)

CAPTION_SCORES = stage_table(
    "caption_scores",
    "Each description, cleaned, clustered and scored.",
    _VIEW,
    Column("sample", INT, "The dialogue, as in `candidate_captions`."),
    Column("text", TEXT, "Whole sentences about the object, without the claims that failed their check."),
    Column("dropped", TEXTS, "The colours and parts that failed their check."),
    Column("cluster", INT, "Its DBSCAN cluster among the view's descriptions."),
    Column("canonical", BOOL, "Whether it is its cluster's best, and so an arm of the bandit."),
    Column("confidence_score", FLOAT, "S_conf = exp(-confidence). Null if the VLM gives no confidence."),
    Column("logprob", FLOAT, "As in `candidate_captions`."),
    Column("agreement", FLOAT, "Mean cosine with the other descriptions. Stands in for a null S_conf."),
    Column("views", TEXTS, "The views that `cosines` and `rewards` refer to."),
    Column("cosines", FLOATS, "Its image-text cosine with each view."),
    Column("rewards", FLOATS, "Its score against each view: the evidence that the bandit draws from."),
    Column("relevance", FLOAT, "w, the softmax of the cosines of the view's descriptions."),
    Column("score", FLOAT, "(1 - alpha) S_conf + alpha w."),
    *_NAME,
    reads=("candidate_captions", "view_embeddings", "point_clouds", "renders"),
    key=("view", "sample"),
)

BANDIT_SELECTIONS = stage_table(
    "bandit_selections",
    "Each view's arms and winner, beside the object's fused caption.",
    _VIEW,
    Column("arms", TEXTS, "The view's canonical descriptions."),
    Column("pulls", FLOATS, "How often each arm was pulled. Zeros where the strategy is no bandit."),
    Column("values", FLOATS, "What the strategy made of each arm: for a bandit, its mean reward."),
    Column("prior", FLOAT, "The prior that this view's arms started from."),
    Column("text", TEXT, "The view's winning description."),
    Column("view_score", FLOAT, "The winner's score."),
    Column("leading", BOOL, "Whether the caption's first sentence came from this view."),
    Column("caption", TEXT, "The fused caption, the same on each of the object's rows."),
    Column("score", FLOAT, "The fused caption's score."),
    *_NAME,
    *_USAGE,
    reads=("caption_scores",),
    key=("view",),
)

GATED_CAPTIONS = stage_table(
    "gated_captions",
    "Each object's caption, and whether its geometry agrees.",
    Column("caption", TEXT, "The fused caption."),
    Column("similarity", FLOAT, "Cosine of the point cloud and the caption. Null without the gate."),
    Column("threshold", FLOAT, "The least similarity that passes. Null without the gate."),
    Column("passed", BOOL, "The gate's verdict."),
    *_NAME,
    Column("short_caption", TEXT, "The object in one short phrase."),
    Column("colors", TEXTS, "The colours that the caption states."),
    Column("materials", TEXTS, "The materials that the caption states."),
    Column("tags", TEXTS, "The name, colours, materials and parts, as search terms."),
    Column("score", FLOAT, "The fused caption's score."),
    reads=("bandit_selections", "cloud_embeddings"),
)

REVIEW_FLAGS = stage_table(
    "review_flags",
    "Why a person should look at each caption.",
    Column("reasons", TEXTS, "Snake-case words. Empty where there is no reason to."),
    reads=("gated_captions", "renders"),
)

METHOD_TABLES = (
    VIEW_EMBEDDINGS,
    CLOUD_EMBEDDINGS,
    CANDIDATE_CAPTIONS,
    CAPTION_SCORES,
    BANDIT_SELECTIONS,
    GATED_CAPTIONS,
    REVIEW_FLAGS,
)
