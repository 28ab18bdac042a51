"""The loop that advances a process."""
