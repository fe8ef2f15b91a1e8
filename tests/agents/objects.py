"""Simple coloured objects, and the method's stages run over them without a lake."""

import io

import numpy as np
import polars as pl
from PIL import Image

from tests.fakes import THRESHOLD, FakeModels
from trimarf_assets.engine.chunks import subjects, tabulate
from trimarf_assets.engine.lakes import LAYOUT, STAGES
from trimarf_assets.settings.changes import change

RGB = {"red": (200, 30, 30), "green": (40, 160, 50), "blue": (30, 60, 200), "gray": (150, 150, 150)}
OBLIQUE = ("front_right", "front_left", "back_left", "back_right")
AXES = ("front", "back", "left", "right", "top", "bottom")


def picture(color, shade=0):
    buffer = io.BytesIO()
    Image.new("RGB", (32, 32), tuple(channel + shade for channel in RGB[color])).save(buffer, "PNG")
    return buffer.getvalue()


def thing(color, views=OBLIQUE, blank=(), cloud_color=None, hint=None, **facts):
    """One object's rows. Its id is its colour."""
    xyz = np.random.default_rng(0).normal(size=(600, 3))
    xyz /= np.linalg.norm(xyz, axis=1, keepdims=True)
    rgb = np.full(xyz.shape, RGB[cloud_color or color], np.uint8)
    facts = {"has_color": True, "missing_textures": [], "faces": 5000, "textured": True} | facts
    return {
        "objects": [{"object_id": color, "content_hash": f"hash of {color}", "hint": hint}],
        "renders": [
            {"object_id": color, "view": view, "image": picture(color, shade), "blank": view in blank} | facts
            for shade, view in enumerate(views)
        ],
        "point_clouds": [
            {"object_id": color, "xyz": xyz.astype("<f4").tobytes(), "rgb": rgb.tobytes()} | facts
        ],
    }


def settings_of(profile="default", *pairs):
    return change(None, [profile], [f"gate.threshold={THRESHOLD}", "sentence.eps=0.2", *pairs])


def run(things, settings=None, models=None):
    """Every table by name. As in a lake, a stage gets only the tables it reads, without failed objects."""
    settings, models = settings or settings_of(), models or FakeModels()
    tables = {name: pl.DataFrame([row for each in things for row in each[name]]) for name in things[0]}
    models.settings, failed = settings, []
    for name, stage in STAGES.items():
        if name not in LAYOUT.upstream_of("renders", "point_clouds"):
            chunk = {table: rows.filter(~pl.col("object_id").is_in(failed)) for table, rows in tables.items()}
            objects = subjects(stage, chunk, settings)
            tables[name] = tabulate(stage, chunk["objects"]["object_id"], stage.compute(objects, models))
            failed += tables[name].filter(pl.col("error").is_not_null())["object_id"].to_list()
    return tables
