"""Native folders with a git history, which is kept in the database."""
