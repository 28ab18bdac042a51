"""A conversation on the full screen."""
