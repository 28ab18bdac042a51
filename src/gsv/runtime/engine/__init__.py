"""Who runs a process now, and who fires a timer. The rows that ask for both are the truth; events only hurry."""
