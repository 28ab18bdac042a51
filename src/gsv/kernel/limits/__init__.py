"""What keeps one person from using up the kernel: shares of what is scarce, and a quota on storage."""
