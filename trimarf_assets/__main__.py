"""`python -m trimarf_assets` is the `trimarf` command."""

from trimarf_assets.cli import main

if __name__ == "__main__":
    main()
