"""People look at the captions: in a local page, or in a spreadsheet."""
