"""Putting objects into groups in their order of arrival, so that a later one never moves an earlier one.

A newcomer is compared with each group's first object alone. So a chain of small differences joins nothing.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

_RADIUS = 0.035
"""Between signatures. 98 copies in 100 are this near, and two pairs of unlike objects in 1,000."""
_CANDIDATES = 4
_BLOCK = 2000
_LARGEST_TREE = 1_000_000
"""Rebuilding a tree holds it twice."""

Match = tuple[int, float]
"""The number of a group's first object, and how similar the newcomer is to it."""
Question = tuple[int, list[int]]
"""A newcomer's number, and its candidates' numbers in rising order."""
Judge = Callable[[Sequence[Question]], Sequence[Match | None]]
"""Gives each newcomer's first candidate that has its shape, if any has."""


def grouped(signatures: np.ndarray, known: int, judge: Judge) -> Iterator[Match]:
    """For each newcomer in turn, the earliest group that it matches. One that matches none begins its own.

    The first `known` of the (n, d) signatures are those of the groups so far, and the rest are newcomers'.
    """
    index = _Index(signatures)
    for start in range(0, known, _LARGEST_TREE):
        index.add(np.arange(start, min(start + _LARGEST_TREE, known)))
    for start in range(known, len(signatures), _BLOCK):
        block = np.arange(start, min(start + _BLOCK, len(signatures)))
        # The earlier blocks are settled, so these questions don't depend on each other's answers.
        questions = [(int(n), near) for n, near in zip(block, index.near(block), strict=True) if near]
        matches = {n: match for (n, _), match in zip(questions, judge(questions), strict=True)}
        founds = np.zeros(len(block), bool)
        for row, distances in enumerate(cdist(signatures[block], signatures[block])):
            number = start + row
            if not (match := matches.get(number)) and (near := _nearest(block[founds], distances[founds])):
                [match] = judge([(number, near)])
            founds[row] = match is None
            yield match or (number, 1.0)
        index.add(block[founds])


class _Index:
    """Exact neighbours among a growing set. A tree can't grow, so small ones are merged now and then."""

    def __init__(self, signatures: np.ndarray) -> None:
        self._signatures = signatures
        self._trees: list[tuple[np.ndarray, KDTree]] = []

    def add(self, numbers: np.ndarray) -> None:
        while self._trees and len(self._trees[-1][0]) <= min(2 * len(numbers), _LARGEST_TREE - len(numbers)):
            numbers = np.concatenate([self._trees.pop()[0], numbers])
        if len(numbers):
            self._trees.append((numbers, KDTree(self._signatures[numbers], leafsize=64, balanced_tree=False)))

    def near(self, asked: np.ndarray) -> list[list[int]]:
        numbers, distances = [np.zeros((len(asked), 0), int)], [np.zeros((len(asked), 0))]
        for members, tree in self._trees:
            gaps, found = tree.query(self._signatures[asked], _CANDIDATES, distance_upper_bound=_RADIUS)
            numbers.append(members.take(found, mode="clip"))
            distances.append(gaps)
        return list(map(_nearest, np.hstack(numbers), np.hstack(distances)))


def _nearest(numbers: np.ndarray, distances: np.ndarray) -> list[int]:
    within = np.flatnonzero(distances < _RADIUS)
    return sorted(numbers[within[np.argsort(distances[within], kind="stable")[:_CANDIDATES]]].tolist())
