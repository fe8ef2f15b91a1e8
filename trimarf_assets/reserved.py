"""The names that stand beside users' columns in `captions`, `traits`, search results and exports."""

RESERVED = frozenset(
    """
    object_id source source_id uri license name caption short_caption long_caption english_gist colors
    materials tags score status reasons decision duplicate_of missing updated_at batch content_hash
    id title sha256 similarity match file_name views cameras cloud images transform render_path render_error
    quality aesthetic_score is_scene is_multi_object is_primitive is_nsfw has_base is_flat is_bare
    is_transparent is_rigged is_animated is_pbr faces size_m front group_id split
    scene_score multi_object_score primitive_score nsfw_score
    file_identifier captions local_path rendered voxelized num_voxels cond_rendered
    """.split()  # noqa: SIM905
)
"""No field may take one, and a manifest's column of such a name gets a prefix."""
