-- Each verdict beside the decision that outranks it. What a person approved outlives a failed re-run, and an
-- object whose file has changed since they decided goes back to them. A corrected trait outranks its reason.
--
-- lapsed: Whether the file has changed since a reviewer decided.
-- accepted: Whether a reviewer approved the caption or, without a decision, nothing calls for one.
-- is_ours: Whether the caption that holds is the pipeline's own.
WITH paired AS (
    SELECT
        verdicts.* REPLACE (
            [
                reason FOR reason IN verdicts.reasons
                IF NOT (reason = 'nsfw' AND person.is_nsfw IS NOT NULL)
                    AND NOT (reason = 'several_objects' AND person.is_multi_object IS FALSE)
            ] || if(person.is_nsfw, ['nsfw'], []) AS reasons
        ),
        decided.decision_id,
        decided.decision,
        decided.caption AS approved,
        decided.name AS approved_name,
        decided.reviewer,
        decided.decided_at,
        decided.decision IS NULL AND object_id IN (SELECT object_id FROM stg_standing) AS lapsed
    FROM stg_verdicts AS verdicts
    LEFT JOIN stg_standing AS decided USING (object_id, content_hash)
    LEFT JOIN stg_trait_corrections AS person USING (object_id)
)

SELECT
    * REPLACE (if(lapsed, list_append(reasons, 'changed_since_review'), reasons) AS reasons),
    coalesce(decision <> 'reject', len(reasons) = 0 AND NOT lapsed) AS accepted,
    -- What was worked out from the pipeline's caption says nothing about another one.
    coalesce(approved = caption, true) AS is_ours
FROM paired
WHERE NOT failed OR approved IS NOT NULL
