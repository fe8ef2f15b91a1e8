"""One of several processes' share of a lake, for job arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from trimarf_assets.errors import TrimarfError

_PARTITIONS_EACH = 4


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    @staticmethod
    def parse(text: str) -> "Shard":
        """Shard N is shard 0, so that an array may count from either 0 or 1."""
        given = re.fullmatch(r"\s*(\d+)\s*/\s*([1-9]\d*)\s*", text)
        if not given or int(given[1]) > int(given[2]):
            raise TrimarfError("--shard is I/N, such as 3/8, with I from 0 to N-1 or from 1 to N.")
        return Shard(int(given[1]) % int(given[2]), int(given[2]))

    def of(self, batches: Sequence[str]) -> tuple[Sequence[str], str]:
        """Its partitions, and a condition on `objects` for its share of each.

        Whole partitions where there are enough to go round, as their writers then never meet.
        """
        if len(batches) >= _PARTITIONS_EACH * self.count:
            return batches[self.index :: self.count], "true"
        return batches, f"md5_number_lower(coalesce(content_hash, '')) % {self.count} = {self.index}"
