"""Finds the notes and chats that are worth ranking, by their words and by their meaning."""
