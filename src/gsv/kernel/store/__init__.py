"""Connections, transactions and migrations. Only the kernel opens the database."""
