import pytest

from gsv.protocol import accounts, packages, repos
from gsv.protocol.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from gsv.services.packages import manifest

MANIFEST = 'name = "tool"\ndescription = "café"\n'


@pytest.fixture
def upstream(git, site, tmp_path):
    git("init", "-b", "main", "tool")
    (tmp_path / "tool/package.toml").write_text(MANIFEST)
    git("-C", "tool", "add", ".")
    git("-C", "tool", "commit", "-m", "first")
    return f"{site.url}/git/tool"


def test_a_git_url_brings_its_commits_and_edits_go_on_top(me, upstream, git, clone_url, tmp_path):
    assert me.call(packages.Add(url=upstream)).commit == git("-C", "tool", "rev-parse", "HEAD")
    (tmp_path / "tool/more").write_text("more")
    git("-C", "tool", "add", ".")
    git("-C", "tool", "commit", "-m", "second")
    git("-C", "tool", "tag", "-a", "v2", "-m", "v2")
    with pytest.raises(Conflict, match="--update"):
        me.call(packages.Add(url=upstream))
    updated = me.call(packages.Add(url=upstream.replace("//", "//name:password@"), ref="v2", update=True))
    assert updated.commit == git("-C", "tool", "rev-parse", "HEAD") and "password" not in updated.origin + me.sh(
        "audit"
    )
    me.sh("echo edited > /src/packages/tool/more; pkg source commit tool -m third")
    git("clone", clone_url(me, "/git/user/packages/tool.git"), "copy")
    assert git("-C", "copy", "log", "--format=%s").split() == ["third", "second", "first"]


def test_a_git_url_obeys_the_address_rules_except_for_an_administrator(me, other, upstream, site):
    with pytest.raises(Forbidden, match="private address"):
        other.call(packages.Add(url=upstream))
    with me.token_client(uid=1001) as agent, pytest.raises(Forbidden, match="Only a person"):
        agent.call(packages.Add(url=upstream))
    assert not site.requests
    me.set("config/net/allow_private", "127.0.0.1")
    assert other.call(packages.Add(url=upstream)).name == "tool"


@pytest.mark.parametrize(
    ("mode", "name", "size", "said"),
    [
        ("120000", "link", 1, "is a link"),
        ("100644", "..", 1, "safely hold"),
        ("100644", ".GIT", 1, "safely hold"),
        ("100644", "a\x1bb", 1, "cannot be a path"),
        ("100644", "huge", packages.MAX_BYTES + 1, "32 MiB"),
    ],
)
def test_a_hostile_repository_gets_a_clear_error_and_leaves_nothing(me, upstream, git, mode, name, size, said):
    blob = git("-C", "tool", "hash-object", "-w", "--stdin", stdin="x" * size)
    tree = git("-C", "tool", "mktree", stdin=f"{git('-C', 'tool', 'ls-tree', 'HEAD')}\n{mode} blob {blob}\t{name}\n")
    git("-C", "tool", "update-ref", "HEAD", git("-C", "tool", "commit-tree", tree, "-m", "odd"))
    with pytest.raises((Invalid, TooLarge), match=said):
        me.call(packages.Add(url=upstream))
    assert me.sh("ls /src/packages") == "" and not me.call(repos.List()).repos


def test_the_kernel_reads_no_host_path(me, upstream, tmp_path):
    with pytest.raises(Invalid, match="https://"):
        me.call(packages.Add(url=f"file://{tmp_path}/tool"))
    with pytest.raises(NotFound):
        me.call(packages.Add(folder=f"{tmp_path}/tool"))
    with pytest.raises(NotFound):
        me.call(packages.Add(example=f"{tmp_path}/tool"))


@pytest.mark.parametrize("files", [{"../x": ""}, {"/x": ""}, {"a": "", "a/b": ""}, {"a\0": ""}, {"x" * 300: ""}])
def test_an_upload_cannot_name_a_path_outside_its_folder(add, files):
    with pytest.raises(Invalid):
        add(files=files)


def test_an_upload_leaves_out_what_git_would(me, add):
    add(files={".gitignore": ".env\r\nbuild/\r\n", ".env": "key", "build/x": "", ".git/config": "", "kept": ""})
    assert me.sh("ls -A /src/packages/tool").split() == [".gitignore", "kept", "package.toml"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_manifest_is_read_as_people_save_it(encoding):
    assert manifest.parse(MANIFEST.replace("\n", "\r\n").encode(encoding)).description == "café"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("oops", "line 3"),
        ("capabilites = []", "unknown field `capabilites`"),
        ('capabilities = ["*"]', "neither a syscall"),
        ('commands.x.run = "true"', "need shell.exec"),
        ('folders = ["/etc"]', "~/PATH"),
        ('folders = ["~/a/../context.d:rw"]', "~/PATH"),
        ('folders = ["~/skills.d/x:rw"]', "no package may write"),
        ('allow = ["account:agent"]', "cannot be allowed"),
        ('allow = ["folder:~/notes"]', "not among its folders"),
        ('agents.a = {prompt = "x", capabilities = ["fs.read"]}', "beyond the package's"),
        ('schedules.s = {cron = "daily", prompt = "x"}', "daily"),
        ('schedules.s = {cron = "@daily", command = "x"}', r"no \[commands.x\]"),
        ('apps.a = {prompt = "x", agent = "y"}', r"no \[agents.y\]"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_cause(text, said):
    with pytest.raises(Invalid, match=said):
        manifest.parse(f"{MANIFEST}{text}\n".encode())


def test_packages_belong_to_one_person(me, other, add, root):
    add(files={"whose": "mine"})
    assert other.sh("ls /src/packages /var/src/*").split() == ["/src/packages:", "/var/src/1002:"]
    add(files={"whose": "theirs"}, person=other, enable=True)
    assert [person.cat("/src/packages/tool/whose") for person in (me, other)] == ["mine", "theirs"]
    me.call(accounts.RemoveAccount("other"))
    assert root.sh("cat /root/removed-accounts/other-1002/packages-*/tool/whose") == "theirs"
    assert root.sh("ls /var/src").split() == root.sh("ls /var/lib/packages").split() == ["0", "1000"]


def test_a_script_can_write_a_package_and_add_it(me):
    assert "mine (unapproved)" in me.sh("""mkdir mine; echo 'name = "mine"' > mine/package.toml; pkg add mine""")
