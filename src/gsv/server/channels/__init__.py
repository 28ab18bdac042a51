"""Outside channels: messengers and webhooks. What goes out is stored first, and sent apart from any run."""
