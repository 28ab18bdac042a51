"""Chats: their list, one chat and its messages, and what can be done there."""
