"""Mail over IMAP and SMTP. The kernel judges and stores; `worker/` talks to the servers and parses, in a child."""
