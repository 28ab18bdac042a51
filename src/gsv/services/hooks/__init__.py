"""Inbound hooks, each of which can send an event to one process."""
