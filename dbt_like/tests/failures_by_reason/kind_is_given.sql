-- Every failure has a kind to group it by.
SELECT source, stage FROM failures_by_reason WHERE coalesce(kind, '') = ''
