"""The worker that starts the sandboxes of one mirror. It has namespaces of its own, so it can mount overlays."""
