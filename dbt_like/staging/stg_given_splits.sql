-- The splits that manifests give.
SELECT object_id, NULL::VARCHAR AS split FROM objects WHERE false
