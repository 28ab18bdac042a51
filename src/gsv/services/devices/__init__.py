"""The kernel's side of devices: who may use which, the links to them, and the tools that run there."""
