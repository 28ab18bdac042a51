"""What the kernel's side and the user's side both use: commands, the file tools, logs, the home and the clock."""
