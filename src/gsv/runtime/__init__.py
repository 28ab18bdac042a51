"""What agents run on: processes, files, the shell, the engine and accounts."""
