-- Each gated caption with its object and the reasons for a person to look at it. A caption stays here until
-- its replacement has been gated, and is `unchecked` until its own flags have been written and its pictures
-- scored. One that an earlier release flagged stands while it waits for its scores.
--
-- reasons: Why a person should look. Empty if there is no reason.
-- failed: Whether the object is now in `failures`, as when it was redone and failed.
SELECT
    gated.* EXCLUDE (inputs, seconds),
    objects.source,
    objects.source_id,
    objects.uri,
    objects.license,
    objects.missing,
    -- Calibration may have moved the threshold since the flags were written.
    if(gated.passed, [], ['below_threshold'])
        || coalesce([reason FOR reason IN flags.reasons IF reason <> 'below_threshold'], ['unchecked'])
        || coalesce(stg_opinions.reasons, if(flags.recipe = present.recipe, ['unchecked'], []))
        AS reasons,
    failures.object_id IS NOT NULL AS failed
FROM gated_captions AS gated
JOIN objects ON objects.object_id = gated.object_id
LEFT JOIN raw.review_flags AS flags
    ON flags.object_id = gated.object_id AND list_contains(flags.inputs, gated.result)
LEFT JOIN (FROM stg_wanted WHERE stage = 'review_flags' AND is_present) AS present
    ON present.object_id = gated.object_id
LEFT JOIN stg_opinions ON stg_opinions.object_id = gated.object_id
LEFT JOIN failures ON failures.object_id = gated.object_id
