"""Three real nodes on a real PostgreSQL and Temporal, all on this machine."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from gsv.daemon.cluster.trial.whole import LocalCluster


@contextmanager
def fresh_cluster(nodes=3):
    """Yields it with its folder. PostgreSQL has its default settings, so each commit is synced."""
    with tempfile.TemporaryDirectory(prefix="gsv-bench-") as name, LocalCluster(Path(name), nodes) as cluster:
        try:
            yield cluster, Path(name)
        except Exception as error:
            for node in cluster.nodes:
                error.add_note(f"The end of {node.home.log}:\n{node.home.log.read_text()[-2000:]}")
            raise
