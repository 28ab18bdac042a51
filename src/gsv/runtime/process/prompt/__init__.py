"""What the model is shown: the system prompt, the tools and the history."""
