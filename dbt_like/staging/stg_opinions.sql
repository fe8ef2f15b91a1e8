-- What the models make of each object, and why that calls for a person. A strong VLM's answer comes before
-- the scores, but either may call an object unsafe.
--
-- reasons: The traits that call for a person: `nsfw` and `several_objects`.
WITH vlm AS (
    SELECT
        object_id,
        any_value(TRY_CAST(value AS DOUBLE)) FILTER (name = 'quality') AS quality,
        bool_or(value = 'true') FILTER (name = 'is_scene') AS is_scene,
        bool_or(value = 'true') FILTER (name = 'is_multi_object') AS is_multi_object,
        bool_or(value = 'true') FILTER (name = 'is_primitive') AS is_primitive,
        bool_or(value = 'true') FILTER (name = 'is_nsfw') AS is_nsfw,
        bool_or(value = 'true') FILTER (name = 'has_base') AS has_base
    FROM stg_vlm_traits
    GROUP BY object_id
),

joined AS (
    SELECT
        object_id,
        if(vlm.quality BETWEEN 0 AND 1, vlm.quality, scores.quality) AS quality,
        coalesce(vlm.is_scene, scene_score >= 0.5) AS is_scene,
        coalesce(vlm.is_multi_object, multi_object_score >= 0.5) AS is_multi_object,
        coalesce(vlm.is_primitive, primitive_score >= 0.5) AS is_primitive,
        scores.is_nsfw OR vlm.is_nsfw IS TRUE AS is_nsfw,
        coalesce(vlm.has_base, base_score >= 0.5) AS has_base,
        is_flat,
        aesthetic_score,
        scene_score,
        multi_object_score,
        primitive_score,
        nsfw_score,
        review_several_objects
    FROM trait_scores AS scores
    LEFT JOIN vlm USING (object_id)
)

SELECT
    * EXCLUDE (review_several_objects),
    if(is_nsfw, ['nsfw'], []) || if(is_multi_object AND review_several_objects, ['several_objects'], []) AS reasons
FROM joined
