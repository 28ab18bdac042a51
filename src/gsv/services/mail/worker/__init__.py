"""The child process of one mail account. Only this imports the extra `mail`."""
