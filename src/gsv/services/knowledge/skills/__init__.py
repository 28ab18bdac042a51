"""Instructions that an agent reads when it needs them. Only their index is in its prompt."""
