"""Commands written once, against `call`, for both the host CLI and the native shell."""
