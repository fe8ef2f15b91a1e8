"""The views of `dbt_like/` as assets, and their tests as asset checks."""

from collections.abc import Iterator
from graphlib import TopologicalSorter

import dagster as dg

from trimarf_assets.engine.counts import count_partitions
from trimarf_assets.engine.lakes import LAYOUT, STAGES
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.lake import query, sql_models, views
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS, OBJECTS
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment
from trimarf_assets.orchestration.reporting import preview

_SAMPLE = 20
"""Partitions."""


def sql_model_assets(deployment: Deployment) -> dg.AssetsDefinition:
    found, tests = views.models(LAYOUT), sql_models.tests()
    order = TopologicalSorter({name: sorted(model.reads) for name, model in found.items()}).static_order()
    models = {name: found[name] for name in order if name in found}
    # A stage after review follows `captions`, so naming it as an input too would close a circle.
    assets = {OBJECTS.name, GROUPS.name, DUPLICATES.name, *STAGES, *models}

    @dg.multi_asset(
        name=deployment.name("sql_models"),
        specs=[
            dg.AssetSpec(
                deployment.key(name),
                description=f"{model.description}\n\n```sql\n{model.sql}```",
                deps=[deployment.key(read) for read in sorted(model.reads & assets)],
                group_name=deployment.name(f"trimarf_{model.layer}"),
                kinds={"duckdb"},
            )
            for name, model in models.items()
        ],
        check_specs=[
            dg.AssetCheckSpec(test.name, asset=deployment.key(name), description=test.description)
            for name in models
            for test in tests.get(name, ())
        ],
        can_subset=True,
        op_tags=CPU_QUEUE,
        required_resource_keys={deployment.resource},
    )
    def sql_views(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        """A view is always current, so materialising one only measures it."""
        with deployment.step(context) as lake:
            results = despite_takedowns(lake, lambda: list(measure(context, lake)))
        yield from results

    def measure(
        context: dg.AssetExecutionContext, lake: Lake
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        sample, is_whole = _latest_partitions(lake)
        db = query.connect(lake, sample)
        for name in models:
            # As a table, each model is planned and computed once, however many others read it.
            db.execute(f"CREATE TEMP TABLE {name} AS FROM {name}")
            key = deployment.key(name)
            if key in context.selected_asset_keys:
                yield dg.MaterializeResult(asset_key=key, metadata=_metadata(db, name, is_whole))
            for test in tests.get(name, ()):
                if dg.AssetCheckKey(key, test.name) in context.selected_asset_check_keys:
                    rows = query.count(db, f"({test.sql})")
                    yield dg.AssetCheckResult(
                        asset_key=key, check_name=test.name, passed=not rows, metadata={"rows": rows}
                    )

    return sql_views


def _latest_partitions(lake: Lake) -> tuple[list[str], bool]:
    """A sample, as reading every model of a large lake would take hours; and whether it is the whole lake."""
    counts = count_partitions(lake)
    written = {
        batch: max((done[2] for done in count.done.values()), default=0) for batch, count in counts.items()
    }
    return sorted(written, key=written.__getitem__)[-_SAMPLE:], len(written) <= _SAMPLE


def _metadata(db: query.Connection, name: str, is_whole: bool) -> dict:
    columns = [dg.TableColumn(c["column_name"], c["column_type"]) for c in query.rows(db, f"DESCRIBE {name}")]
    metadata = {
        "dagster/row_count" if is_whole else "rows_in_latest_partitions": query.count(db, name),
        "dagster/column_schema": dg.TableSchema(columns),
    }
    return metadata | (preview(db, name, "caption") if name == "captions" else {})
