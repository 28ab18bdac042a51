"""The git work that is too long for the kernel: it runs in a subprocess, and knows nothing of accounts."""
