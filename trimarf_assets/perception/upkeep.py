"""Keeps a lake's adapter in step with its examples. torch is imported only if there is training to do."""

from trimarf_assets.agents.subject import Row
from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.perception_tables import ADAPTERS
from trimarf_assets.lake.store import Lake
from trimarf_assets.perception.adapters import base_vlm, check_trainable, latest, weights
from trimarf_assets.progress import Progress


def update_adapter(lake: Lake, progress: Progress) -> Row:
    """Train, unless the lake's adapter is already that of its training examples and settings."""
    check_trainable(settings := lake.settings())
    vlm = base_vlm(settings)
    sql = "FROM instructions JOIN (SELECT object_id, content_hash FROM objects) USING (object_id)"
    examples = query.rows(query.connect(lake), f"{sql} WHERE split = 'train' ORDER BY example_id")
    if not examples:
        raise TrimarfError("`instructions` has no examples to train on. They come from accepted captions.")
    inputs = lake.layout.lineage(settings, *lake.layout.inputs_of(ADAPTERS.name))
    adapter_id = digest([examples, inputs, vlm.identity(), settings.perception.training.model_dump()])
    kept, last = weights(lake, adapter_id), latest(lake)
    if not (last and last["adapter_id"] == adapter_id and kept.name in kept.parent.names()):
        from trimarf_assets.perception.training import train

        train(lake, settings, adapter_id, progress)
    return latest(lake) or {}
