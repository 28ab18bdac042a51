"""The child process of one calendar source."""
