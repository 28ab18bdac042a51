"""Each node's real shell shows what the other nodes have stored."""

from support.rows import opened_at
from support.waiting import eventually

from gsv.client.errors import ConnectionLost
from gsv.protocol import fs, shell


def test_a_script_sees_what_another_node_has_just_stored(everywhere):
    everywhere[0].set("config/shell/engine", "real")
    for number in range(12):
        writer, reader = everywhere[number % 3], everywhere[(number + 1) % 3]
        writer.call(fs.Write("relay.txt", f"version {number}"))
        assert reader.call(shell.Exec("cat relay.txt")).output == f"version {number}"
    writer.call(fs.Delete("relay.txt"))
    assert reader.call(shell.Exec("test -e relay.txt")).exit_code == 1


def test_a_node_compares_all_files_only_after_it_has_missed_events(cluster):
    person = cluster.on(cluster.nodes[1])
    person.set("config/shell/engine", "real")
    person.call(fs.Write("unannounced.txt", ""))
    ask = shell.Exec("stat -c %Y unannounced.txt")
    before = person.call(ask).output
    with opened_at(cluster.database_url) as tx:
        tx.run("UPDATE files SET modified_at = 5000 WHERE path LIKE '%/unannounced.txt'")
    assert person.call(ask).output == before

    with opened_at(cluster.database_url) as tx:
        listeners = "datname = current_database() AND starts_with(application_name, 'gsv listener')"
        tx.value(f"SELECT COUNT(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE {listeners}")

    def has_looked_again():
        try:
            return cluster.on(cluster.nodes[1]).call(ask).output == "5\n"
        except ConnectionLost:  # the gap ends the node's connections
            return False

    eventually(has_looked_again)
