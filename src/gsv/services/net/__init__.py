"""The web: requests, readable pages, search and bound secrets."""
