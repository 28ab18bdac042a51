"""The native filesystem: rows in the database, changed through a staged overlay."""
