"""A small model that turns text into vectors, in a child process. Only `client.py` and `wire.py` are the kernel's."""
