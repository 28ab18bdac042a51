"""Schedules: when they fire, whether a run may start, and how it ended."""
