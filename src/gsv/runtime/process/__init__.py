"""Durable processes: each is a journal and an inbox, advanced by one loop."""
