"""`python`: Monty in a child process of the worker, over the files and syscalls of the script that runs it."""
