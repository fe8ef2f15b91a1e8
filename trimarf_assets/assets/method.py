"""The stages that run models. Their method is in `agents`, and their tables in `lake.method_tables`."""

import polars as pl

from trimarf_assets.agents import stages as agents
from trimarf_assets.orchestration.stage import Chunk, stage
from trimarf_assets.orchestration.tools import Tools


@stage()
def view_embeddings(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return agents.view_embeddings(chunk, tools.settings, tools)


@stage()
def cloud_embeddings(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return agents.cloud_embeddings(chunk, tools.settings, tools)


@stage(shows="text", asks_vlm=lambda settings: True)
def candidate_captions(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return agents.candidate_captions(chunk, tools.settings, tools)


@stage(shows="text")
def caption_scores(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return agents.caption_scores(chunk, tools.settings, tools)


@stage(shows="caption", asks_vlm=lambda settings: settings.fusion.method == "merge")
def bandit_selections(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return agents.bandit_selections(chunk, tools.settings, tools)


@stage()
def gated_captions(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return agents.gated_captions(chunk, tools.settings, tools)


@stage()
def review_flags(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return agents.review_flags(chunk, tools.settings, tools)
