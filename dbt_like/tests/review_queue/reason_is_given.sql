-- Whatever waits for a person says why.
SELECT object_id FROM review_queue WHERE len(reasons) = 0
