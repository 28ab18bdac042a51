"""What a chat shows, laid out by Rich for the full screen and for a single answer alike."""
