"""Setting up the model that an account, or the whole system, uses."""
