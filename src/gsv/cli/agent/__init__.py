"""`agent`: a terminal chat about the machine and the folder that you are in."""
