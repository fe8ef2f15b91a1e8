"""The evaluation as one HTML file that needs nothing else."""

import io
from collections.abc import Mapping

import jinja2
import polars as pl
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from trimarf_assets.evaluation.scoring import METRICS, Scores, side_by_side
from trimarf_assets.lake import query
from trimarf_assets.lake.pictures import data_url, thumbnail_url, views_of
from trimarf_assets.shipped import RESOURCES

WORST = 12


def report(results: Mapping[str, Scores], db: query.Connection, labels: str) -> str:
    """`db` is the first lake's, whose worst cases are shown."""
    first = next(iter(results.values()))
    # A wrong caption that was accepted is the worst, as nobody will look at it.
    worst = first.objects.filter(~pl.col("right")).sort(
        pl.col("status").ne_missing("accepted"), -pl.col("similarity"), nulls_last=True
    )
    cases = worst.head(WORST).to_dicts()
    views = views_of(db, [case["object_id"] for case in cases], 2)
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(RESOURCES / "templates"), autoescape=True)
    return pages.get_template("evaluation.html").render(
        labels=labels,
        objects=len(first.objects),
        names=list(results),
        rows=side_by_side(results),
        meanings=METRICS,
        plots=_plots(results),
        wrong=len(worst),
        cases=[
            case | {"images": [thumbnail_url(i, 160) for i in views[case["object_id"]]]} for case in cases
        ],
    )


def _plots(results: Mapping[str, Scores]) -> str:
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    accuracy, spread, roc = figure.subplots(1, 3)
    for name, scores in reversed(list(results.items())):
        if estimate := scores.estimates.get("type_accuracy"):
            error = [[estimate.value - (estimate.low or 0)], [max(0, (estimate.high or 1) - estimate.value)]]
            accuracy.barh(name, estimate.value, xerr=error, height=0.6, color="#4c78a8")
    accuracy.set(xlim=(0, 1), title="Type accuracy")
    for kind, (good, bad) in next(iter(results.values())).gate.items():
        if kind == "shuffled pairs":
            spread.hist(good, bins=20, density=True, alpha=0.4, color="gray", label="own captions")
        spread.hist(bad, bins=20, density=True, histtype="step", label=kind)
        roc.plot(*roc_curve([1] * len(good) + [0] * len(bad), [*good, *bad])[:2], label=kind)
        spread.legend()
        roc.legend(loc="lower right")
    spread.set(title="Similarity of cloud and caption", yticks=[])
    roc.set(title="The gate's ROC", xlabel="bad pairs passed", ylabel="good pairs passed")
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return data_url(buffer.getvalue())
