"""Log files that are bounded, hold no secrets, and cannot be forged."""
