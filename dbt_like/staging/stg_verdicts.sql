-- Each gated caption with the reasons for a person to look at it. A caption stays here until its
-- replacement has been gated, and is `unchecked` until its own flags have been written.
SELECT gated.*, coalesce(flags.reasons, ['unchecked']) AS reasons
FROM gated_captions AS gated
LEFT JOIN review_flags AS flags
    ON flags.object_id = gated.object_id AND list_contains(flags.inputs, gated.fingerprint)
ANTI JOIN failures ON failures.object_id = gated.object_id
