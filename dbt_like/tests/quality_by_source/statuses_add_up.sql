-- Each caption has one status, and no source has more captions than objects.
SELECT source FROM quality_by_source WHERE accepted + in_review + filtered <> captions OR captions > objects
