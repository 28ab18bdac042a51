"""Creating accounts, and the credentials with which people and devices prove who they are."""
