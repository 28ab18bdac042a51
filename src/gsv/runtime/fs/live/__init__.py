"""Directories that are computed when they are read, each caller seeing their own view."""
