"""The rows of a process, and the units of work that change them."""
