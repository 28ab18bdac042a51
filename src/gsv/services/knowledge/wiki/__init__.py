"""Ranked search over the Markdown in `knowledge` folders."""
