-- Each gated caption with its object and the reasons for a person to look at it. A caption stays here until
-- its replacement has been gated, and is `unchecked` until its own flags have been written.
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
        AS reasons,
    failures.object_id IS NOT NULL AS failed
FROM gated_captions AS gated
JOIN objects ON objects.object_id = gated.object_id
LEFT JOIN raw.review_flags AS flags
    ON flags.object_id = gated.object_id AND list_contains(flags.inputs, gated.result)
LEFT JOIN failures ON failures.object_id = gated.object_id
