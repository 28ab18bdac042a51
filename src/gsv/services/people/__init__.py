"""Managing people, agents and credentials, which touches every subsystem."""
