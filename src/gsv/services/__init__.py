"""What agents and people can do. Each package is one ability, with its syscalls."""
