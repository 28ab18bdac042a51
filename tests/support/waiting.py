import time


def eventually(condition, seconds=20):
    """The first true value of `condition()`. The longer it has waited, the less often it looks."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        time.sleep(min(0.003 + waited / 10, 0.05))
    return value
