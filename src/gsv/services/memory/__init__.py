"""What an agent knows of its person unasked: the facts that are always loaded, and the passages that are recalled."""
