"""Each adapter translates for one messenger, on its usual library, in a child process. It holds no rules."""
