"""Whole databases: reading one as a snapshot, filling an empty one, and checking that the two agree."""
