"""The web console. It holds no rules: every page and action is syscalls made as the signed-in person."""
