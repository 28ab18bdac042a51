"""Calendars by CalDAV and subscription. The kernel judges; `worker/` talks to servers and parses, in a child."""
