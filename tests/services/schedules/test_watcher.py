from services.net.web_site import Site
from support.person import AGENT_HOME

from gsv.protocol import sched
from gsv.protocol.oversight import AddGrant


def test_a_watcher_that_renames_its_download_tells_of_each_change_once(me, jobs, each_shell):
    me.set("config/net/allow_private", "127.0.0.1")
    with Site() as site:
        script = f"curl -s {site.url}/page > new; diff old new || notify changed; mv new old"
        job = jobs.add(sched.CommandTarget(script, run_as="agent"), allow=[AddGrant("host", "127.0.0.1")])
        for page, notices in [("one\n", 1), ("one\n", 1), ("two\n", 2), ("two\n", 2)]:
            site.serve("/page", page)
            run = jobs.run_once(job)
            assert run.status == "ok", run
            assert (me.cat(f"{AGENT_HOME}/old"), me.cat(f"{AGENT_HOME}/new")) == (page, None)
            assert [notice.text for notice in jobs.notices() if notice.kind == "message"] == ["changed"] * notices
