"""The proc.* syscalls, and those that oversee processes."""
