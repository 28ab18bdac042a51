"""The ways in. They hold no rules."""
