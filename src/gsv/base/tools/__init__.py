"""What Read, Write, Edit, Delete and Search mean, over any filesystem."""
