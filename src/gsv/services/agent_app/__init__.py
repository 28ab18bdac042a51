"""The kernel's side of the `agent` app: its processes, slots, settings, policies and extra tools."""
