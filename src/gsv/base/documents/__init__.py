"""Documents as Markdown. `converter` is the way in; the parsers run only in its child process."""
