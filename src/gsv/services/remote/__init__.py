"""What mail and calendars share: a person's accounts on other servers, and the child processes that talk to those."""
