"""The handlers of fs.*."""
