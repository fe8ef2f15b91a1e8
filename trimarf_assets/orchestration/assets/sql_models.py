"""The views of `dbt_like/` as assets, and their tests as asset checks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from graphlib import TopologicalSorter
from typing import Any

import dagster as dg

from trimarf_assets.digest import digest
from trimarf_assets.engine.counts import Partition, count_partitions, latest_partitions
from trimarf_assets.engine.lakes import LAYOUT, STAGES
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.lake import query, sql_models, views
from trimarf_assets.lake.columns import Dictionary
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS, OBJECTS
from trimarf_assets.lake.sql_models import SqlFile
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.checks import CHECKS, PENDING, key_of, pending_result
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment
from trimarf_assets.orchestration.reporting import ROWS, column_schema, failure_list, failures, preview
from trimarf_assets.text import as_markdown

_SERVED = "captions"
"""The view that users read, which therefore also says whether any stage has work left."""


def sql_model_assets(deployment: Deployment) -> dg.AssetsDefinition:
    models, tests = _in_order(), sql_models.tests()
    # A stage after review follows `captions`, so naming it as an input too would close a circle.
    assets = {OBJECTS.name, GROUPS.name, DUPLICATES.name, *STAGES, *models}

    @dg.multi_asset(
        name=deployment.name("sql_models"),
        specs=[
            dg.AssetSpec(
                deployment.key(name),
                description=f"{model.description}\n\n```sql\n{model.without_comments()}\n```",
                deps=[deployment.key(read) for read in sorted(model.reads & assets)],
                group_name=deployment.name(f"trimarf_{model.layer}"),
                kinds={"duckdb"},
                is_virtual=True,
            )
            for name, model in models.items()
        ],
        check_specs=[
            dg.AssetCheckSpec(PENDING, asset=deployment.key(_SERVED), description=CHECKS[PENDING]),
            *(
                dg.AssetCheckSpec(test.name, asset=deployment.key(name), description=test.description)
                for name in models
                for test in tests.get(name, ())
            ),
        ],
        can_subset=True,
        op_tags=CPU_QUEUE,
        required_resource_keys={deployment.resource},
    )
    def sql_views(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        """A view is always current, so materialising one only measures it."""
        with deployment.step(context) as lake:
            results = despite_takedowns(
                lake, lambda: list(measure_views(lake, count_partitions(lake), deployment))
            )
        selected = {*context.selected_asset_keys, *context.selected_asset_check_keys}
        yield from (result for result in results if key_of(result) in selected)

    return sql_views


def measure_views(
    lake: Lake, counts: Mapping[str, Partition], deployment: Deployment
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    """Each view, and after it its checks."""
    sample, state = latest_partitions(counts), lake.state()
    db = query.connect(lake, sample, state)
    dictionary = Dictionary(LAYOUT, db, state.settings, as_markdown)
    for name in _in_order():
        # As a table, each model is planned and computed once, however many others read it.
        db.execute(f"CREATE TEMP TABLE {name} AS FROM {name}")
        key, columns = deployment.key(name), dictionary.columns(name)
        [(rows, contents)] = db.execute(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM {name}").fetchall()
        counted = {ROWS if len(sample) == len(counts) else "rows_in_latest_partitions": rows}
        yield dg.MaterializeResult(
            asset_key=key,
            metadata=counted | column_schema(columns) | _details(db, name),
            data_version=dg.DataVersion(digest([counted, str(contents), repr(columns)])),
        )
        for test in sql_models.tests().get(name, ()):
            rows = query.count(db, f"({test.sql})")
            yield dg.AssetCheckResult(
                asset_key=key, check_name=test.name, passed=not rows, metadata={"rows": rows}
            )
    left = {batch: max(count.pending.values(), default=0) for batch, count in counts.items()}
    yield pending_result(deployment.key(_SERVED), Counter(left))


@cache
def _in_order() -> dict[str, SqlFile]:
    found = views.models(LAYOUT)
    order = TopologicalSorter({name: sorted(model.reads) for name, model in found.items()}).static_order()
    return {name: found[name] for name in order if name in found}


def _details(db: query.Connection, name: str) -> dict[str, Any]:
    if name == _SERVED:
        statuses = db.execute("SELECT status, count(*) FROM captions GROUP BY ALL ORDER BY ALL").fetchall()
        return dict(statuses) | preview(db, name, ["caption", "status", "reasons"])
    return failure_list(failures(db)) if name == "failures" else {}
