"""The worker side of the native shell, and the only place that imports bashkit. The kernel never imports it."""
