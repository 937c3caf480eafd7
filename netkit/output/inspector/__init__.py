"""The full screen of `watch`. Only `app` and `panes` know of Textual, which is slow to load."""
