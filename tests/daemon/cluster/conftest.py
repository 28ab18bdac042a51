"""Real nodes on a real PostgreSQL and a real Temporal. A module's tests share them, and mend what they break."""

import asyncio
import re
from contextlib import ExitStack

import pytest
from support.person import Person
from support.servers import needing_programs
from temporalio.client import Client

from gsv.daemon.cluster.trial.servers import Node, Temporal


class Cluster:
    def __init__(self, directory, database_url, temporal):
        self.database_url, self.temporal = database_url, temporal
        self.nodes = [Node(directory / name, database_url, temporal.address) for name in "abc"]
        self.clients = ExitStack()

    def mend(self):
        down = [node for node in self.nodes if not node.is_running()]
        for node in down:
            node.launch()
        for node in down:
            node.await_ready()

    def on(self, node, token=None):
        return self.clients.enter_context(Person.connect(node.url, token or self.nodes[0].home.token.read_text()))

    def apart_from(self, node):
        return [other for other in self.nodes if other is not node]

    def ask_temporal(self, question):
        async def ask():
            return await question(await Client.connect(self.temporal.address))

        return asyncio.run(ask())

    def node_with(self, work):
        """The node that Temporal has given `work`, such as process/PID. None if there is none just now."""

        async def holder(client):
            async for workflow in client.list_workflows("ExecutionStatus = 'Running'"):
                if workflow.id.endswith(f"/{work}"):
                    described = await client.get_workflow_handle(workflow.id).describe()
                    for activity in described.raw_description.pending_activities:
                        return activity.last_worker_identity
            return None

        node_id = self.ask_temporal(holder)
        return next((node for node in self.nodes if _id_of(node) == node_id), None)


def _id_of(node):
    return re.findall(r"Joined the cluster as (\S+)", node.home.log.read_text())[-1]


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory, postgres_server, postgres_template):
    directory = tmp_path_factory.mktemp("cluster")
    with needing_programs():
        temporal = Temporal(directory / "temporal")
    with ExitStack() as started:
        started.callback(temporal.stop)
        temporal.start()
        cluster = Cluster(directory, postgres_server.new_database(like=postgres_template), temporal)
        for node in cluster.nodes:
            started.callback(node.stop)
        yield cluster


@pytest.fixture
def cluster(running_cluster, model):
    running_cluster.mend()
    with running_cluster.clients:
        with Person.connect(running_cluster.nodes[0].url, running_cluster.nodes[0].home.token.read_text()) as me:
            me.set("config/ai/endpoint", model.url)
        yield running_cluster


@pytest.fixture
def everywhere(cluster):
    """The first person, connected to each of the three nodes."""
    return [cluster.on(node) for node in cluster.nodes]
