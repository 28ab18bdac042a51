"""Brings over what a person has in OpenClaw, Hermes or nanobot. The command line and the console share it."""
