"""The real shell: bash and the host's programs, confined by bubblewrap, over an overlay of the native files."""
