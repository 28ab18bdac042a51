"""Sandboxes over overlays, for the kernel's real shell and for commands on a device."""
