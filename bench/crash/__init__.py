"""Kills the real daemon under a mixed workload, and checks that nothing accepted is lost or done twice.

`workload` and `checks` need only the URLs of running kernels. `stage` runs a local one, which `kills`, `boundaries`,
`sandboxes` and `soak` then mistreat.
"""
