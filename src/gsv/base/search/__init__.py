"""Passage search, as pure functions of text. Notes, history, skills and the manual all use it."""
