"""What agents know beyond their context: skills, and searchable notes."""
