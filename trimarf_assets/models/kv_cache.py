"""Attention keys and values, held once for all the dialogues that start alike.

The dialogues about a picture form a tree of tokens, in which each token attends to its ancestors. A tree's
*states* are a tensor of shape (layers, 2, tokens, heads, head size), with the tokens in order of arrival.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from torch import nn

_SPARE_TOKENS = 48


@dataclass(eq=False)
class Node:
    path: np.ndarray
    """The places in its tree of this token's ancestors, and last its own."""
    children: dict[int, "Node"] = field(default_factory=dict)


class Tree:
    def __init__(self, states: torch.Tensor) -> None:
        self.root = Node(np.empty(0, np.int32))
        self.states = states
        self.size = 0
        self.unread: list[Node] = []
        """The newest tokens, which have no states yet."""

    def grow(self, parent: Node, token: int) -> Node:
        """An unread node, which is shared if another dialogue has just reached the same place."""
        node = parent.children.get(token)
        if node is None or node.path[-1] < self.size - len(self.unread):
            node = parent.children[token] = Node(np.append(parent.path, np.int32(self.size)))
            self.unread.append(node)
            self.size += 1
        return node

    def pruned(self, texts: Sequence[Sequence[int]]) -> tuple["Tree", list[Node]]:
        """A tree of only what this one has read of the texts, and the node at which each leaves it."""
        tree, places, ends = Tree(self.states), {}, []
        for tokens in texts:
            old, new = self.root, tree.root
            for token in tokens:
                if token not in old.children:
                    break
                old, new = old.children[token], tree.grow(new, token)
                places[new] = int(old.path[-1])
            ends.append(new)
        tree.states = self.states[:, :, list(places.values())]
        tree.unread = []
        return tree, ends


@dataclass(frozen=True)
class Reading:
    """Where the tokens of one pass belong. They go through the model as one sequence, without padding."""

    room: torch.Tensor
    """(layers, 2, trees, places, heads, head size)"""
    places: torch.Tensor
    """(tokens,) into the trees' places, end to end."""
    spread: torch.Tensor
    """(trees * queries,) the token at each of a tree's queries. Those left over repeat the first token."""
    gather: torch.Tensor
    """(tokens,) the query of each token."""
    mask: torch.Tensor
    """(trees, 1, queries * heads that share a key, places in use), to add to the scores."""

    def within(self, window: int) -> "Reading":
        """Each token attends only to so many: itself and its nearest ancestors, whose places come last."""
        counts = (self.mask == 0).cumsum(-1, dtype=torch.int32)
        return replace(self, mask=self.mask.masked_fill(counts <= counts[..., -1:] - window, -torch.inf))

    def looking_ahead(self, counts: torch.Tensor) -> "Reading":
        """Each token also attends to so many, (tokens,), in the places after its own."""
        trees, _, rows, places = self.mask.shape
        own, ahead = (
            each[self.spread].repeat_interleave(trees * rows // len(self.spread)).view(trees, 1, rows, 1)
            for each in (self.places % self.room.shape[3], counts)
        )
        place = torch.arange(places, device=own.device)
        return replace(self, mask=self.mask.masked_fill((place > own) & (place <= own + ahead), 0))


class Forest:
    """The trees of one batch, side by side."""

    def __init__(self, trees: Sequence[Tree], group: int) -> None:
        """`group` is how many query heads share a head of keys."""
        self.trees, self._group = list(trees), group
        layers, _, _, *head = trees[0].states.shape
        self._room = trees[0].states.new_zeros(
            (layers, 2, len(trees), self._longest() + _SPARE_TOKENS, *head)
        )
        for row, tree in enumerate(trees):
            self._room[:, :, row, : tree.states.shape[2]] = tree.states

    def _longest(self) -> int:
        return max(tree.size for tree in self.trees)

    def reading(self, rows: slice) -> Reading:
        """For the unread tokens of some trees, in order."""
        if self._longest() > self._room.shape[3]:
            more = self._longest() * 3 // 2 - self._room.shape[3]
            self._room = nn.functional.pad(self._room, (0, 0, 0, 0, 0, more))
        trees, room = self.trees[rows], self._room[:, :, rows]
        queries = max(len(tree.unread) for tree in trees)
        mask = np.full((len(trees), queries, max(tree.size for tree in trees)), -np.inf, np.float32)
        mask[..., 0] = 0  # a spare query has to attend to something
        places, gather = [], []
        for row, tree in enumerate(trees):
            for query, node in enumerate(tree.unread):
                mask[row, query, 0] = -np.inf
                mask[row, query, node.path] = 0
                places.append(row * room.shape[3] + int(node.path[-1]))
                gather.append(row * queries + query)
        spread = np.zeros(len(trees) * queries, np.int64)
        spread[gather] = range(len(gather))
        index = partial(torch.as_tensor, device=room.device)
        masks = torch.from_numpy(mask).to(room).repeat_interleave(self._group, 1)[:, None]
        return Reading(room, index(places), index(spread), index(gather), masks)

    def remove(self, tree: Tree) -> None:
        """Hand a tree its states. The last one takes its row, so that only one is moved."""
        row, last = self.trees.index(tree), self.trees.pop()
        tree.states = self._room[:, :, row, : tree.size].clone()
        if last is not tree:
            self.trees[row] = last
            self._room[:, :, row, : last.size] = self._room[:, :, -1, : last.size]
        self._room = self._room[:, :, :-1]


def attend(
    reading: Reading,
    layer: int,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    scaling: float | None = None,
) -> torch.Tensor:
    """Stores the new keys and values. All are (tokens, heads, head size), and so is the result."""
    room = reading.room[layer]
    _, trees, _, heads, size = room.shape
    for half, new in zip(room, (key, value), strict=True):
        half.view(-1, heads, size).index_copy_(0, reading.places, new)
    keys, values = room[:, :, : reading.mask.shape[-1]].transpose(2, 3)
    group = query.shape[1] // heads
    # Heads that share their keys go through as one head with more queries.
    queries = query.index_select(0, reading.spread).view(trees, -1, heads, group, size)
    queries = queries.transpose(1, 2).flatten(2, 3)
    mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, reading.mask, scale=scaling)
    mixed = mixed.unflatten(2, (-1, group)).transpose(1, 2).reshape(-1, heads * group, size)
    return mixed.index_select(0, reading.gather)
