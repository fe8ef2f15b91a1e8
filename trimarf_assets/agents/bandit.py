"""Choosing one description for a view among its canonical ones, the arms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimarf_assets.agents.subject import Row
from trimarf_assets.agents.words import sentences
from trimarf_assets.settings.method import Selection


@dataclass(frozen=True, eq=False)
class Choice:
    view: str
    arms: list[str]
    pulls: np.ndarray
    values: np.ndarray
    prior: float
    text: str
    score: float


def play(rewards: np.ndarray, settings: Selection, prior: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each arm's pulls and mean reward, from (arms, views) rewards between 0 and 1.

    A pull draws one piece of evidence: the arm's score against one of the object's views.
    """
    dice = np.random.default_rng(seed)
    arms, views = rewards.shape
    pulls, totals = np.zeros(arms), np.zeros(arms)
    for turn in range(settings.pulls):
        if turn < arms:
            arm = turn
        elif settings.strategy == "thompson":
            arm = int(dice.beta(1 + prior + totals, 2 - prior + pulls - totals).argmax())
        elif settings.strategy == "epsilon_greedy":
            arm = int(dice.integers(arms) if dice.random() < settings.epsilon else (totals / pulls).argmax())
        else:
            arm = int((totals / pulls + settings.exploration * np.sqrt(2 * np.log(turn) / pulls)).argmax())
        pulls[arm] += 1
        totals[arm] += rewards[arm, dice.integers(views)]
    return pulls, np.where(pulls > 0, totals / np.maximum(pulls, 1), prior)


def choose(scores: Sequence[Row], settings: Selection, seed: int) -> Choice:
    """The winner among one view's rows of `caption_scores`."""
    view = scores[0]["view"]
    prior = settings.priors.get(view, settings.prior)
    arms = sorted((row for row in scores if row["canonical"]), key=lambda row: -row["score"])
    clusters = [[row for row in scores if row["cluster"] == arm["cluster"]] for arm in arms]
    pulls = np.zeros(len(arms))
    match settings.strategy:
        case "max_score" | "concatenation":
            values = np.array([arm["score"] for arm in arms])
        case "max_confidence":
            arms = [max(cluster, key=sureness) for cluster in clusters]
            values = np.array([sureness(arm) for arm in arms])
        case "weighted_vote":
            values = np.array([sum(row["score"] for row in cluster) for cluster in clusters])
        case _:
            pulls, values = play(np.array([arm["rewards"] for arm in arms]), settings, prior, seed)
    winner = arms[int(values.argmax())]
    texts = [arm["text"] for arm in arms]
    text = winner["text"]
    if settings.strategy == "concatenation":
        text = " ".join(dict.fromkeys(sentence for each in texts for sentence in sentences(each)))
    return Choice(view, texts, pulls, values, prior, text, winner["score"])


def sureness(row: Row) -> float:
    """S_conf, or where the VLM gives no log-probabilities, the agreement between its samples."""
    return row["agreement"] if row["confidence_score"] is None else row["confidence_score"]
