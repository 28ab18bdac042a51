"""Input beyond each limit, input below it, and floods. `python -m bench.scale limits` prints their figures."""
