import pytest
from support.model import shell

from gsv.protocol import fs, proc, repos
from gsv.protocol.errors import Conflict, Forbidden, NotFound

PATH = "/git/user/notes.git"


@pytest.fixture
def notes(me):
    me.put("~/notes/a.md", "one\n")
    me.put("~/notes/deep/b é.md", "two\n")
    me.sh("repo create ~/notes && repo commit notes -m first")


def test_a_folder_gets_a_history_that_the_real_git_clones_and_pulls(me, notes, git, clone_url, tmp_path):
    git("clone", clone_url(me, PATH), "copy")
    me.sh(
        "cd ~/notes; echo more >> a.md; rm -r deep; printf '\\0\\1' > run; chmod +x run; ln -s a.md link;"
        " echo '*.key' > .gitignore; mkdir sub .git; echo x > sub/private.key; echo x > .git/config;"
        " repo commit -m second"
    )
    git("-C", "copy", "pull")
    git("-C", "copy", "fsck", "--strict")
    listed = [line.split()[::3] for line in git("-C", "copy", "ls-tree", "-r", "HEAD").splitlines()]
    assert listed == [["100644", ".gitignore"], ["100644", "a.md"], ["120000", "link"], ["100755", "run"]]
    assert (tmp_path / "copy/a.md").read_text() == "one\nmore\n"
    log = me.call(repos.Log("notes")).commits
    assert git("-C", "copy", "log", "--format=%H %an %s") == "\n".join(f"{c.commit} user {c.message}" for c in log)
    assert len(log) == 2 and not me.call(repos.Status("notes")).changes
    git("clone", "--depth", "1", clone_url(me, PATH), "shallow")
    assert git("-C", "shallow", "log", "--format=%s") == "second"
    assert "not pushed to" in git("-C", "copy", "push", ok=False)


def test_a_diff_is_a_patch_that_git_applies(me, notes, git, clone_url, tmp_path):
    git("clone", clone_url(me, PATH), "copy")
    me.put("~/notes/a.md", "one\r\nno end")
    me.put("~/notes/new.md", "new\n")
    patch = me.sh("repo diff notes")
    git("-C", "copy", "apply", stdin=patch)
    assert (tmp_path / "copy/a.md").read_bytes() == b"one\r\nno end"
    me.call(repos.Commit("notes", "second"))
    assert me.sh("repo diff notes --from HEAD~1 --to HEAD") == patch
    assert "no commit was made" in me.sh("repo commit notes -m again")
    with pytest.raises(NotFound, match="does not go back"):
        me.call(repos.Diff("notes", "HEAD~2"))


def test_discarding_restores_the_commit_whatever_took_a_files_place(me, notes):
    me.sh("cd ~/notes; rm -r a.md deep; mkdir -p a.md/x ~/far; echo x > a.md/x/y; ln -s ~/far deep; echo x > new")
    me.call(repos.Discard("notes"))
    assert me.sh("cd ~/notes; find . ~/far -type f | sort; cat a.md") == "./a.md\n./deep/b é.md\none\n"


def test_an_agents_discard_asks_before_it_deletes(me, model):
    me.put("~/knowledge/a.md", "one")
    me.sh("repo create ~/knowledge && repo commit knowledge -m first && echo x > ~/knowledge/new.md")
    model.script(shell("repo discard knowledge"))
    assert "new.md" in me.run().pending_hil.preview
    assert me.cat("~/knowledge/new.md") == "x\n"


def test_a_clone_gets_only_what_the_account_may_read(me, other, notes, git, clone_url, kernel):
    assert "Authentication failed" in git("clone", kernel.url.replace("ws://", "http://a:b@")[:-3] + PATH, ok=False)
    assert "not found" in git("clone", clone_url(other, PATH), ok=False)
    assert "user token" in git("clone", clone_url(me, PATH, kind="node"), ok=False)
    assert other.call(repos.List()).repos == []
    me.call(fs.Share("~/notes", "other", writable=False))
    me.sh("repo share notes --with other")
    git("clone", clone_url(other, PATH), "shared")
    with pytest.raises(Forbidden, match="read-only"):
        other.call(repos.Commit("user/notes", "mine"))

    with me.token_client(uid=1001) as agent:
        assert agent.call(repos.Clone("notes")).head
    me.sh("cd ~/notes; echo secret > own; chmod 600 own; repo commit -m private; rm own; repo commit -m gone")
    assert "once held" in git("clone", clone_url(me, PATH, uid=1001), ok=False)


def test_sharing_a_folder_does_not_share_what_was_taken_out_of_it(me, other, notes, git, clone_url):
    me.sh("cd ~/notes; rm a.md; repo commit -m gone")
    me.call(fs.Share("~/notes", "other", writable=True))
    old = repos.Diff("user/notes", "HEAD~1")
    for request in (old, repos.Log("user/notes"), repos.Discard("user/notes")):
        with pytest.raises(Forbidden, match="repo share notes --with other"):
            other.call(request)
    assert "not its history" in git("clone", clone_url(other, PATH), ok=False)
    with pytest.raises(Forbidden, match="Only user"):
        other.call(repos.Share("user/notes", "other"))
    assert "with other" in me.sh("repo share notes --with other")
    assert "-one" in other.call(old).patch
    me.sh("repo unshare notes --with other")
    with pytest.raises(Forbidden, match="not its history"):
        other.call(old)


def test_policy_and_mounts_guard_the_history_as_they_do_the_files(me, notes, model):
    model.script(shell("repo list; repo log notes"))
    me.run(pid=(pid := me.spawn(mounts=[proc.Mount("folder", "~/notes/deep")])))
    assert "There is no repository" in me.results(pid)[0] and "first" not in me.results(pid)[0]
    rule = '{"match":"fs.read","when":{"argPrefix":{"path":"/home/user/notes/deep"}},"action":"deny"}'
    me.set("users/1001/ai/tools/approval", f'{{"rules":[{rule}]}}')
    with me.token_client(uid=1001) as agent, pytest.raises(Forbidden, match="denied"):
        agent.call(repos.Diff("notes"))


def test_the_history_outlives_its_folder(me, notes):
    me.sh("rm -r ~/notes")
    with pytest.raises(Conflict, match="is gone"):
        me.call(repos.Commit("notes", "nothing"))
    me.sh("mkdir ~/notes; repo discard notes")
    assert me.cat("~/notes/a.md") == "one\n"


def test_status_and_diff_see_what_the_same_script_has_just_written(me):
    me.sh("mkdir notes; echo one > notes/a; repo create notes; repo commit notes -m one")
    assert me.sh("cd notes; echo two > a; repo status") == "modified\ta\n"
    assert "+three" in me.sh("cd notes; echo three > a; repo diff")
