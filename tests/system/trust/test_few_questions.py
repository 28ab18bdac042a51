"""Ordinary work, and how many questions it takes."""

import json

import pytest
from support.model import shell
from support.waiting import eventually

from gsv.protocol import notices, proc, sched
from gsv.protocol.oversight import ListApprovals


@pytest.mark.parametrize(
    "request_",
    [
        "Summarise {url}",
        "What is this ({url})?",
        "See <{url}>, please",
        "[it]({url}).",
        "Read {bare}.",
        "{bare}2,{url}&utm_source=x",
    ],
)
def test_a_typed_link_is_summarised_with_no_question(me, ask, site, request_):
    site.serve("/a_(b)", "the article")
    url = f"{site.url}/a_(b)?x=1"
    assert ask(request_.format(url=url, bare=url.removeprefix("http://")), f"fetch '{url}'", f"curl -s '{url}'") == []
    assert me.results() == ["the article"] * 2


def test_a_typed_link_holds_for_later_messages_and_children_until_a_reset(me, ask, model, site):
    ask(f"Keep {site.url}/hello in mind")
    assert ask("Now read it", f"fetch {site.url}/hello") == []
    child = me.spawn(parent_pid="personal")
    assert ask("go", f"fetch {site.url}/hello", pid=child) == []
    me.call(proc.Reset())
    assert len(ask("Now read it", f"fetch {site.url}/hello")) == 1


def test_a_typed_link_may_redirect_to_another_site(me, ask, sites):
    short, long, _ = sites
    short.serve("/s", "", status=302, Location=f"{long.url}/hello")
    assert ask(f"Read {short.url}/s", f"fetch {short.url}/s") == []
    assert me.results() == ["hello"]


def test_many_typed_links_of_one_site_need_no_question(ask, site):
    urls = " ".join(f"{site.url}/hello?n={number}" for number in range(30))
    assert ask(f"Compare {urls}", f"for url in {urls}; do curl -s $url; done") == []
    assert len(site.seen) == 30


def test_a_reminder_needs_no_question_and_the_person_sees_it_and_can_undo_it(me, ask):
    assert ask("Remind me at nine", "sched add --at 9am --remind 'Call the vet'") == []
    [notice] = me.call(notices.List()).notices
    assert notice.kind == "scheduled" and "Call the vet" in notice.title and "at 09:00" in notice.title
    me.sh(notice.text.partition("Undo: gsv ")[2])
    assert me.call(sched.List()).total == 0


def test_a_reminder_needs_no_question_in_the_message_after_a_page_or_a_briefing(me, ask, model, site):
    ask(f"Read {site.url}/hello", f"fetch {site.url}/hello")
    job = me.call(sched.Add("brief", sched.Every(10**9), sched.CommandTarget(f"fetch {site.url}/hello")))
    me.call(sched.Run(job.id, "force"))
    eventually(lambda: me.call(notices.List()).notices)
    assert ask("Remind me at nine", "sched add --at 9am --remind vet") == []
    assert "It holds outside content" in model.requests[-1].said[-2] and "hello" not in model.requests[-1].said[-2]
    assert len(ask("And what it says", "inbox read", "sched add --at 10am --remind vet")) == 1


def test_an_agent_freely_moves_the_reminder_that_it_made(me, ask):
    ask("Remind me at nine", "sched add --name vet --at 9am --remind vet")
    assert ask("Make it ten, or rather never", "sched update vet --at 10am", "sched remove vet") == []
    assert [notice.title.split()[0] for notice in me.call(notices.List()).notices] == [
        "Scheduled",
        "Changed",
        "Removed",
    ]


def test_a_job_reads_the_link_that_the_person_typed_to_the_agent(me, ask, site):
    script = f"sched add --name watch --every 1d --command 'fetch {site.url}/hello; fetch {site.url}/other'"
    assert ask(f"Watch {site.url}/hello", script) == []
    me.call(sched.Run("watch", "force"))
    eventually(lambda: me.call(sched.History("watch")).runs[0].status == "error")
    assert [seen.target for seen in site.seen] == ["/hello"]


def test_research_over_three_sites_takes_one_question_each(ask, sites):
    steps = []
    for site in sites:
        site.serve("/", '<a href="more?page=2">more</a> <a href="/hello">hello</a>', "text/html")
        site.serve("/more", "more")
        steps += [f"fetch {site.url}/", f"fetch '{site.url}/more?page=2'; curl -s {site.url}/hello"]
    assert len(ask("Find out about heat pumps", *steps)) == 3
    assert [len(site.seen) for site in sites] == [3, 3, 3]


def test_a_loop_over_one_sites_pages_takes_one_question(ask, site):
    assert len(ask("go", f"for page in p1 p2 p3 p4; do curl -s {site.url}/$page > $page.txt; done")) == 1
    assert [seen.target for seen in site.seen] == ["/p1", "/p2", "/p3", "/p4"]


def test_a_typed_link_holds_in_a_fork_and_in_no_other_conversation(me, ask, model, site):
    ask(f"Keep {site.url}/hello in mind")
    me.sh("proc fork --target fork")
    for conversation, asks in (("fork", False), ("other", True)):
        model.script(shell(f"fetch {site.url}/hello"))
        assert bool(me.run("Read it", conversation_id=conversation).pending_hil) == asks


def test_research_that_begins_with_a_search_takes_none(me, ask, site, sites):
    site.serve("/search", json.dumps({"results": [{"url": f"{each.url}/hello"} for each in sites]}))
    me.set("config/net/search/provider", "searxng")
    me.set("config/net/search/endpoint", site.url)
    reads = [f"fetch {each.url}/hello" for each in sites]
    assert ask("Are heat pumps noisy?", "websearch heat pump noise 2027", *reads, "websearch noisy heat pumps") == []
    assert [len(each.seen) for each in sites] == [1, 1, 1]


def test_what_would_be_refused_anyway_never_asks(me, ask, site):
    me.set("users/1001/ai/tools/approval", '{"rules": [{"match": "sched.*", "action": "ask"}]}')
    me.set("config/net/allow_private", "")
    refused = [f"curl {site.url}/hello", f"curl {site.other_url}/hello", "sched add --at 2001-01-01T09:00 --remind x"]
    assert ask("go", *refused, "proc kill proc:missing", "mcp call nobody tool") == []
    assert ["private address" in result for result in me.results()[:2]] == [True, True] and not site.seen


@pytest.mark.parametrize(("remember", "released"), [("always", 2), ("conversation", 1)])
def test_remembering_releases_the_requests_that_wait_for_the_same(me, ask, model, site, remember, released):
    parent = me.spawn()
    first, sibling, stranger, sender = (
        me.spawn(parent_pid=parent),
        me.spawn(parent_pid=parent),
        me.spawn(),
        me.spawn(),
    )
    waiting = {}
    for pid, options in ((first, ""), (sibling, ""), (stranger, ""), (sender, "-d x")):
        model.script(shell(f"curl {options} {site.url}/{pid}"))
        waiting[pid] = me.run("go", pid)
    me.answer(waiting[first], remember=remember)
    eventually(lambda: len(site.seen) == 1 + released)
    assert {it.pid for it in me.call(ListApprovals()).approvals} == {sender, *[stranger][: 2 - released]}
