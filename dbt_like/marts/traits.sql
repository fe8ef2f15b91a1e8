-- One row for each object that has been scored, captioned or not: what kind of asset it is, facts about its
-- mesh, and its group and split. A person's correction comes first.
SELECT
    object_id,
    coalesce(person.quality, models.quality) AS quality,
    coalesce(person.is_scene, models.is_scene) AS is_scene,
    coalesce(person.is_multi_object, models.is_multi_object) AS is_multi_object,
    coalesce(person.is_primitive, models.is_primitive) AS is_primitive,
    coalesce(person.is_nsfw, models.is_nsfw) AS is_nsfw,
    coalesce(person.has_base, models.has_base) AS has_base,
    is_flat,
    stg_mesh_facts.* EXCLUDE (object_id),
    group_id,
    split,
    aesthetic_score,
    scene_score,
    multi_object_score,
    primitive_score,
    nsfw_score
FROM stg_opinions AS models
LEFT JOIN stg_trait_corrections AS person USING (object_id)
LEFT JOIN stg_mesh_facts USING (object_id)
LEFT JOIN stg_groups USING (object_id)
