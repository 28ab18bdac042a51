"""Each person's outside channels, and the queue of what they are to be sent."""
