"""The paper's calibration of the gate, on a lake's own captions and its reviewers' decisions."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import ks_2samp

from trimarf_assets.agents.calibration import Calibration, calibrate, learn_priors, shuffled_pairs
from trimarf_assets.engine.configure import Change
from trimarf_assets.errors import TrimarfError
from trimarf_assets.evaluation.labels import Label
from trimarf_assets.evaluation.metrics import auc, names_it
from trimarf_assets.evaluation.pairs import mean_embeddings
from trimarf_assets.lake import query
from trimarf_assets.lake.query import CURRENT
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.loading import Encoders

FEWEST, MOST = 20, 5000
"""Objects to calibrate on. Those with a decision come first."""
FEWEST_REJECTIONS = 10

_SAMPLE = f"""
    SELECT object_id, fused.caption, fused.gist, decided.caption AS approved, decided.refused
    FROM (SELECT DISTINCT object_id, caption, gist FROM bandit_selections {CURRENT}) AS fused
    SEMI JOIN (FROM cloud_embeddings {CURRENT}) USING (object_id)
    JOIN objects USING (object_id)
    LEFT JOIN stg_decisions AS decided USING (object_id)
    QUALIFY row_number() OVER (PARTITION BY objects.content_hash ORDER BY decision IS NULL, object_id) = 1
    ORDER BY decided.decision IS NULL, object_id
    LIMIT {MOST}
"""


@dataclass(frozen=True)
class Findings:
    fit: Calibration
    pairs: dict[str, tuple[np.ndarray, np.ndarray]]
    """Similarities of good and of bad pairs, by the kind of bad pair."""
    priors: dict[str, float]

    @property
    def threshold(self) -> float:
        return round(self.fit.threshold, 4)

    def errors(self) -> list[tuple[str, int, float, float, float, float]]:
        """For each kind of bad pair: how many there are, and the FNR, FPR, AUC and KS distance."""
        return [
            (
                *(kind, len(bad), (good < self.threshold).mean(), (bad >= self.threshold).mean()),
                *(auc(good, bad), ks_2samp(good, bad, method="asymp").statistic),
            )
            for kind, (good, bad) in self.pairs.items()
        ]


def save(lake: Lake, found: Findings) -> None:
    """The fingerprints keep the former threshold, so nothing is redone."""
    pairs = [
        f"gate.threshold={found.threshold}",
        f"gate.calibrated_from={json.dumps(lake.settings().gate.identity()['threshold'])}",
        *(f"selection.priors.{view}={prior}" for view, prior in found.priors.items()),
    ]
    Change(lake, pairs=pairs).apply()


def calibrate_lake(lake: Lake, labels: Mapping[str, Label]) -> Findings:
    """Labels only measure the threshold. They do not move it."""
    db, settings = query.connect(lake), lake.settings()
    rows = query.rows(db, _SAMPLE)
    if len(rows) < FEWEST:
        raise TrimarfError(f"Calibration needs {FEWEST} captioned objects, and the lake has {len(rows)}.")
    clouds = mean_embeddings(db, "cloud_embeddings", [row["object_id"] for row in rows])
    encoder = Encoders(settings).cloud

    gists = {row["caption"]: row["gist"] for row in rows if row["gist"]}

    def embedded(texts: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
        as_the_gate_reads = [gists.get(text, text) for text in texts.values()]
        return np.stack([clouds[object_id] for object_id in texts]), encoder.embed_texts(as_the_gate_reads)

    def cosines(texts: Mapping[str, str]) -> np.ndarray:
        return np.einsum("ij,ij->i", *embedded(texts)) if texts else np.empty(0)

    good = {r["object_id"]: r["approved"] or r["caption"] for r in rows if r["approved"] or not r["refused"]}
    if len(good) < 2:
        raise TrimarfError("Calibration needs captions that were not rejected.")
    matched, shuffled = shuffled_pairs(*embedded(good))
    refused = cosines({row["object_id"]: row["refused"] for row in rows if row["refused"]})
    pairs = {"shuffled": (matched, shuffled), "refused in review": (matched, refused)}
    verdicts = {
        row["object_id"]: (names_it(row["caption"], label.name, label.synonyms), row["caption"])
        for row in rows
        if (label := labels.get(row["object_id"])) and label.name
    }
    right, wrong = (
        {i: text for i, (ok, text) in verdicts.items() if ok is wanted} for wanted in (True, False)
    )
    pairs["wrong by the labels"] = cosines(right), cosines(wrong)
    # Real mistakes are the harder negatives, so once there are enough they weigh as much as the shuffled.
    hard = np.resize(refused, len(shuffled) if len(refused) >= FEWEST_REJECTIONS else len(refused))
    feedback = db.execute("SELECT view, good FROM stg_view_feedback ORDER BY decided_at, view").fetchall()
    return Findings(
        calibrate(matched, np.r_[shuffled, hard]),
        {kind: pair for kind, pair in pairs.items() if all(map(len, pair))},
        learn_priors(settings.selection, feedback),
    )
