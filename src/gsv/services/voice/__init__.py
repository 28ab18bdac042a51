"""The voice syscalls: whose settings apply, which back end serves, and who pays."""
