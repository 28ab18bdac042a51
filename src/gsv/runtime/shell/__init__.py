"""The native shell: an emulated bash over the native filesystem, run as a transaction."""
