"""`curl`, `fetch`, `websearch` and `secret`."""
