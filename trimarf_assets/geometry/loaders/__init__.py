"""One module for each family of formats, each with `load(bundle) -> Model`."""
