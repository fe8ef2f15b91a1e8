"""Each metric, from texts and arrays."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from sacrebleu.metrics import BLEU
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

from trimarf_assets.agents.words import comparable, sentences, singular, words

_RESAMPLES = 500
_BLOCK = 1024


@dataclass(frozen=True)
class Estimate:
    """With its 95% confidence interval, where there are enough objects for one."""

    value: float
    low: float | None
    high: float | None
    objects: int


def share(outcomes: ArrayLike) -> Estimate | None:
    """Of true ones, with Wilson's interval."""
    hits = np.asarray(outcomes, bool)
    if not len(hits):
        return None
    interval = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return Estimate(float(hits.mean()), interval.low, interval.high, len(hits))


def mean(values: ArrayLike) -> Estimate | None:
    sample = np.asarray(values, float)
    return resampled(lambda chosen: sample[chosen].mean(), len(sample))


def resampled(statistic: Callable[[np.ndarray], float], objects: int) -> Estimate | None:
    """A statistic of the objects with the given indices, and its bootstrap interval."""
    if not objects or np.isnan(value := float(statistic(np.arange(objects)))):
        return None
    if objects < 3:
        return Estimate(value, None, None, objects)
    random = np.random.default_rng(0)
    draws = [statistic(random.integers(objects, size=objects)) for _ in range(_RESAMPLES)]
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return Estimate(value, float(low), float(high), objects)


def names_it(caption: str, label: str, synonyms: Sequence[str] = ()) -> bool:
    """Whether the first sentence holds the label's head noun, or the whole of a synonym."""
    first = words(next(iter(sentences(caption)), "").replace("-", " "))
    # "boom box" and "boombox" are one name.
    said = {singular(word) for word in first} | {singular(a + b) for a, b in pairwise(first)}
    noun = words(re.split(r" (?:of|with|for) ", label.replace("-", " "))[0])
    if noun and {singular(noun[-1]), singular("".join(noun))} & said:
        return True
    phrase = comparable(" ".join(first))
    spelled = (words(synonym.replace("-", " ")) for synonym in synonyms)
    return any(comparable(" ".join(s)) in phrase or singular("".join(s)) in said for s in spelled if s)


def ranks(queries: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """For each of (n, d) queries, how many of the other answers are at least as near as its own."""
    counts = []
    for start in range(0, len(queries), _BLOCK):
        cosines = queries[start : start + _BLOCK] @ answers.T
        own = cosines[np.arange(len(cosines)), np.arange(start, start + len(cosines))]
        counts.append((cosines >= own[:, None] - 1e-6).sum(1) - 1)
    return np.concatenate(counts)


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    if not (positives.size and negatives.size):
        return np.nan
    truth = np.r_[np.ones(positives.size), np.zeros(negatives.size)]
    return float(roc_auc_score(truth, np.r_[positives.ravel(), negatives.ravel()]))


def bleu4(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Estimate | None:
    """Of the whole set, from 0 to 100."""
    scorer = BLEU(lowercase=True, effective_order=True)
    each = [scorer.sentence_score(text, list(own)) for text, own in zip(captions, references, strict=True)]
    counts = np.array([[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in each])

    def score(chosen: np.ndarray) -> float:
        total = counts[chosen].sum(0).tolist()
        return BLEU.compute_bleu(total[:4], total[4:8], total[8], total[9]).score

    return resampled(score, len(each))


def cider(captions: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """Each caption's CIDEr-D, from 0 to 10: clipped tf-idf cosines of 1- to 4-grams, damped by length."""
    flat = [text for own in references for text in own]
    owner = np.repeat(np.arange(len(captions)), [len(own) for own in references]).tolist()
    gap = np.array([len(words(captions[o])) - len(words(text)) for o, text in zip(owner, flat, strict=True)])
    cosines = np.zeros(len(flat))
    for n in range(1, min(4, max(len(words(text)) for text in flat)) + 1):
        counter = CountVectorizer(tokenizer=words, token_pattern=None, ngram_range=(n, n)).fit(
            [*flat, *captions]
        )
        documents = np.zeros(len(counter.vocabulary_))
        for own in references:
            documents[np.unique(counter.transform(own).indices)] += 1
        weights = np.log(len(captions) / np.maximum(documents, 1))
        ours, theirs = (
            counter.transform(t).multiply(weights).tocsr() for t in ([captions[o] for o in owner], flat)
        )
        norms = np.sqrt(np.multiply(ours.power(2).sum(1), theirs.power(2).sum(1)))
        cosines += (
            np.asarray(ours.minimum(theirs).multiply(theirs).sum(1) / np.maximum(norms, 1e-12)).ravel() / 4
        )
    return 10 * np.bincount(owner, cosines * np.exp(-(gap**2) / 72)) / np.bincount(owner)
