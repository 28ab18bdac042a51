"""Backup, restore and the move to PostgreSQL. They work on a whole installation, in a process of their own."""
