"""Real files in every format. `same_as` in the manifest groups those that hold one shape."""

import csv
import os
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import binary_dilation, minimum_filter

from tests.geometry.builders import cloud, pixels, project, silhouette
from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import to_linear, to_srgb
from trimarf_assets.geometry.files import ModelFile, inspect
from trimarf_assets.geometry.workers import MeshJob, MeshWorkers
from trimarf_assets.settings.geometry import Cloud, Limits, Mesh, Views

pytestmark = pytest.mark.corpus


@pytest.fixture(scope="module")
def corpus():
    """Each file's manifest row with its job, views and cloud, unless it needs a Blender that is missing."""
    root = Path(os.environ["TRIMARF_CORPUS"])
    with (root / "manifest.csv").open(encoding="utf-8") as file:
        entries = list(csv.DictReader(file))
    jobs = [MeshJob(ModelFile((root / e["path"]).parent, Path(e["path"]).name), 0) for e in entries]
    with closing(MeshWorkers(Limits())) as workers:
        views = workers.render(jobs, Mesh(), Views(size=128))
        clouds = workers.sample(jobs, Mesh(), Cloud(points=4000))
    return [
        entry | {"job": job, "views": rows, "cloud": points}
        for entry, job, rows, points in zip(entries, jobs, views, clouds, strict=True)
        if getattr(rows, "kind", None) != "needs_blender"
    ]


def test_every_file_renders_with_its_textures(corpus):
    assert not {e["path"]: r for e in corpus for r in (e["views"], e["cloud"]) if isinstance(r, BadObject)}
    for entry in corpus:
        first, lacking = entry["views"][0], "textures-not-included" in entry["feature"]
        assert not any(row["blank"] for row in entry["views"]), entry["path"]
        assert bool(first["missing_textures"]) == lacking, entry["path"]
        assert first["has_color"] or "textured" not in entry["feature"].split(), entry["path"]
        assert first["has_color"] == entry["cloud"][0]["has_color"], entry["path"]
        assert inspect(entry["job"].file).sha256 == entry["sha256"], entry["path"]


def overlaps(corpus, workers):
    """For each `same_as` file: the least overlap of its silhouettes with those of its group's first."""
    groups = defaultdict(list)
    for entry in corpus:
        groups[entry["same_as"]].append(entry)
    del groups[""]

    def overlap(first, second):
        masks = [silhouette(row) for row in second]
        mirrored = [masks[index][:, ::-1] for index in (1, 0, 3, 2)]
        ways = [views[turn:] + views[:turn] for views in (masks, mirrored) for turn in (0, 2)]
        wanted = [silhouette(row) for row in first]
        return max(
            min((a & b).sum() / (a | b).sum() for a, b in zip(wanted, way, strict=True)) for way in ways
        )

    found = {}
    for group in groups.values():
        first, *others = sorted(group, key=lambda entry: entry["views"][0]["up_guessed"])
        for entry in others:
            # Files of one shape may be turned or mirrored, and an undeclared axis may be either.
            for up in "yz":
                (rows,) = workers.render([entry["job"]], Mesh(up=up), Views(size=128))
                found[entry["path"]] = overlap(first["views"], rows)
                if found[entry["path"]] > 0.9:
                    break
    return found


def test_one_shape_gives_one_silhouette(corpus, workers):
    found = overlaps(corpus, workers)
    assert len(found) > 10 and not {path: best for path, best in found.items() if best < 0.9}


def agreement(entry):
    """The share of the cloud inside the silhouettes, the share of them near it, and the difference in hue."""
    xyz, rgb = cloud(entry["cloud"][0])
    rgb = 255 * to_srgb(to_linear(rgb / 255) + 0.02)  # The views add a white sheen.
    inside, covered, differences = [], [], []
    for row in entry["views"]:
        (places, depths), mask = project(xyz, row), silhouette(row)
        nearest = np.full(mask.shape, np.inf)
        np.minimum.at(nearest, tuple(places.T), depths)
        inside.append(binary_dilation(mask, iterations=2)[*places.T].mean())
        covered.append(binary_dilation(np.isfinite(nearest), iterations=6)[mask].mean())
        seen = (depths < minimum_filter(nearest, 5)[*places.T] + 0.02) & mask[*places.T]
        # Shares of red, green and blue, which shading leaves alone.
        drawn, sampled = (c.mean(0) + 30 for c in (pixels(row)[*places[seen].T], rgb[seen]))
        differences.append(np.abs(drawn / drawn.sum() - sampled / sampled.sum()).max())
    return np.mean(inside), np.mean(covered), np.mean(differences)


def test_clouds_match_their_views_in_shape_and_colour(corpus):
    found = {entry["path"]: agreement(entry) for entry in corpus if entry["set"] == "objects"}
    assert not {path: v for path, v in found.items() if min(v[:2]) < 0.9 or v[2] > 0.1}
