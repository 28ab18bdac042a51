"""Packages, and the git repositories that hold their source or any other folder."""
