"""The kernel's side of every messenger: linking, the backlog, commands, approvals, attachments and delivery."""
