"""Metrics and traces, drawn from the kernel's events. Neither holds anything that a person or a model wrote."""
