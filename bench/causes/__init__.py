"""Where the kernel's CPU time goes in a tool step and in a turn."""
