"""What a script sees, and what the host hears of it."""

import errno

import pytest
from runtime.shell.interpreter_support import HOME, raising, script
from runtime.shell.interpreter_support import host as host
from runtime.shell.interpreter_support import run as run

from gsv.base.commands import native
from gsv.base.tools.files import Stat
from gsv.protocol.errors import Forbidden
from gsv.protocol.shell import Exec
from gsv.runtime.shell.interpreter.kernel_client import KernelClient
from gsv.runtime.shell.interpreter.script import run_script

EVERY_BYTE = bytes(range(256))


def test_a_script_reports_its_output_status_and_last_directory(run, host):
    outcome = run("echo out; echo err >&2; cd /tmp; exit 3", host)
    assert (outcome.stdout, outcome.stderr, outcome.exit_code, outcome.cwd) == (b"out\n", b"err\n", 3, "/tmp")
    assert (outcome.truncated, outcome.stopped, outcome.halt) == (False, None, None)


def test_nothing_of_one_script_reaches_the_next(run, host):
    run("export X=1; f() { :; }; cd /tmp; set -e; ls", host)
    host.files.write("/tmp/new", b"")
    assert run('f; echo "[$X]" $PWD; ls /tmp/new', host).stdout == f"[] {HOME}\n/tmp/new\n".encode()


def test_the_environment_is_only_what_the_script_was_given(run, host):
    names = run("env | cut -d= -f1", host).stdout.split()
    assert set(names) <= {b"EUID", b"HOME", b"PWD", b"UID", b"USER"}


@pytest.mark.parametrize("stdin", [b"", b"input"])
def test_a_syntax_error_is_an_ordinary_failure(run, host, stdin):
    outcome = run("if then", host, stdin=stdin)
    assert (outcome.exit_code, outcome.stopped) == (2, None)
    assert b"syntax error" in outcome.stderr


@pytest.mark.parametrize("text", ["cat", "cat > f; cat f", "cat /dev/stdin", "tee f", "base64 | base64 -d"])
def test_every_byte_survives_stdin_and_stdout(run, host, text):
    assert run(text, host, stdin=EVERY_BYTE).stdout == EVERY_BYTE


def test_a_script_with_input_is_otherwise_unchanged(run, host):
    outcome = run("read a; cat <<'E'\nit's $a\nE\necho $a; cat; cd /tmp; exit 4 # end", host, stdin=b"1\n2\n")
    assert (outcome.stdout, outcome.exit_code, outcome.cwd) == (b"it's $a\n1\n2\n", 4, "/tmp")


@pytest.fixture
def echoing(monkeypatch):
    """Runs a script in this process, where gsv's commands print their arguments and then their input."""
    monkeypatch.setattr(
        native, "run_captured", lambda argv, *, stdin, **_: (0, "".join(argv[1:]).encode() + stdin, b"")
    )
    link = KernelClient(None, HOME)
    link.file_call = lambda *_: Stat("dir", 0, 0o755, 0, 0, 0)
    return lambda text, **options: run_script(script(text, **options), link)


async def test_every_byte_survives_gsv_commands(echoing):
    assert (await echoing("proc | cat | man", stdin=EVERY_BYTE)).exact.stdout == EVERY_BYTE


async def test_a_gsv_command_does_not_end_the_loop_around_it(echoing):
    finished = await echoing("seq 3 | while read n; do x=$(proc $n); echo ${x:0:1}; done")
    assert finished.exact.stdout == b"1\n2\n3\n"


async def test_binary_input_to_a_gsv_command_in_a_loop_is_refused_rather_than_spoiled(echoing):
    finished = await echoing(r"echo 1 | while read n; do printf '\377' | proc; done")
    assert finished.exit_code == 1
    assert "binary data" in finished.stopped


def test_a_gsv_command_shows_a_failed_syscall_and_the_script_goes_on(run, host):
    outcome = run("proc list; echo $?", host)
    assert (outcome.stdout, outcome.halt) == (b"1\n", None)
    assert b"There is no proc.list here." in outcome.stderr


def test_files_are_looked_at_again_after_a_syscall(run, host):
    (host.home / "f").touch()
    host.syscall = lambda name, args: (host.home / "f").unlink() or b'{"processes": []}'
    assert run("ls; proc list >/dev/null; [ -e f ] || echo gone", host).stdout == b"f\ngone\n"


def test_a_listing_spares_a_request_for_each_file(run, host):
    for number in range(20):
        (host.home / str(number)).touch()
    asked, lstat = [], host.files.lstat
    host.files.lstat = lambda path: asked.append(path) or lstat(path)
    run("for f in *; do [ -f $f ]; done", host)
    assert len(asked) < 10


@pytest.mark.parametrize("error", [RuntimeError("needs approval"), Forbidden("refused")])
@pytest.mark.parametrize("removal", ["rm -f f", "rm f || true", "find f -delete", "x=$(echo f | xargs rm -f)"])
def test_a_script_cannot_hide_a_halt(run, host, error, removal):
    (host.home / "f").touch()
    host.files.remove = raising(error)
    outcome = run(f"echo before; {removal}; echo after | tee g", host)
    assert (outcome.halt, outcome.stdout, outcome.stopped) == (error, b"before\n", None)
    assert not (host.home / "g").exists()


def test_a_syscall_can_halt_the_script(run, host):
    error = OSError(errno.EIO, "not a file's failure")
    host.syscall = raising(error)
    outcome = run("echo before; proc list || true; echo after", host)
    assert (outcome.halt, outcome.stdout) == (error, b"before\n")


@pytest.mark.parametrize("text", ["rm -f f", "echo x > f", "touch f"])
@pytest.mark.parametrize(("number", "reason"), [(errno.EACCES, "Permission denied"), (errno.EFBIG, "File too large")])
def test_a_file_error_is_an_ordinary_failure_with_its_reason(run, host, text, number, reason):
    (host.home / "f").touch()
    host.files.remove = host.files.write = host.files.touch = raising(OSError(number, reason))
    outcome = run(f"{text}; echo $?", host)
    assert (outcome.stdout, outcome.halt) == (b"1\n", None)
    assert reason.encode() in outcome.stderr


def test_removal_never_goes_through_a_link(run, host):
    run("mkdir d; touch d/f; ln -s d link; rm -rf link/; rm -rf link/.; rm -r link", host)
    assert [path.name for path in host.home.rglob("*")] == ["d", "f"]


def test_accounts_are_shown_by_name(run, host):
    outcome = run("touch f; whoami; echo $UID; id; id -un root; groups; stat -c %U:%G f; ls -l f | cut -c11-24", host)
    assert outcome.stdout.decode().splitlines() == [
        "owner",
        "1001",
        "uid=1001(owner) gid=1001(owner) groups=1001(owner),100(users)",
        "root",
        "owner users",
        "owner:owner",
        " 1 owner owner",
    ]


def test_chown_takes_names_and_skips_links(run, host):
    outcome = run("mkdir d; touch d/f g h; ln -s ../g d/l; chown -R root:users d; chgrp 7 h; chown nobody g", host)
    assert host.files.owners == {f"{HOME}/d": (0, 100), f"{HOME}/d/f": (0, 100), f"{HOME}/h": (None, 7)}
    assert outcome.stderr == b"chown: invalid user: 'nobody'\n"


@pytest.mark.parametrize("command", ["wget", "http"])
def test_the_interpreters_own_network_commands_are_gone(run, host, command):
    assert "Use curl or fetch" in run(f"{command} --version", host).stopped


@pytest.mark.parametrize(
    "text",
    ["seq x", "seq -f %s 2", "sleep soon", "touch -t 1 f", "id x"],
)
def test_a_builtin_explains_bad_input(run, host, text):
    outcome = run(text, host)
    assert (outcome.exit_code, outcome.stdout) == (1, b"")
    assert outcome.stderr.startswith(text.split()[0].encode() + b": ")
    assert b"Error" not in outcome.stderr


def test_output_past_the_limit_is_cut_and_the_script_goes_on(run, host):
    outcome = run("seq 5000; echo oops >&2; touch done", host, max_output_bytes=100)
    assert (len(outcome.stdout), outcome.stderr, outcome.truncated, outcome.stopped) == (95, b"oops\n", True, None)
    assert (host.home / "done").exists()


def test_output_that_just_fits_is_not_truncated(run, host):
    assert not run("echo abc", host, max_output_bytes=4).truncated


def test_long_loops_and_the_largest_file_are_within_the_limits(run, host):
    (host.home / "big").write_bytes(bytes(64 * 2**20))
    outcome = run("for ((i = 0; i < 100000; i++)); do :; done; echo $i; cp big copy; tail -c 3 copy | wc -c", host)
    assert (outcome.stdout, outcome.stopped) == (b"100000\n3\n", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f() { f; }; f", "function depth"),
        ("x=a; while :; do x=$x$x; done", "memory"),
        ("for n in $(seq 100001); do :; done", "word split"),
    ],
)
def test_a_limit_of_the_interpreter_is_named(run, host, text, cause):
    outcome = run(f"echo before; {text}", host)
    assert cause in outcome.stopped
    assert outcome.stdout == b"before\n"


@pytest.mark.parametrize(
    "text",
    [
        "for i in {1..20000}; do :; done",
        "echo f{10000..0}.txt",
        'echo "$(echo {1..300}{1..300})"',
        "a=({a..z}{a..z}{a..z}{1,2,3})",
    ],
)
def test_a_brace_expansion_that_would_be_cut_short_is_refused(run, host, text):
    outcome = run(f"touch made; {text}", host)
    assert outcome.exit_code == 1 and "seq" in outcome.stopped
    assert not (host.home / "made").exists()


def test_a_hard_link_is_refused_rather_than_made_symbolic(run, host):
    outcome = run("touch a; ln a b; echo $?; ls", host)
    assert "ln -s" in outcome.stopped and not (host.home / "b").exists()


def test_a_recursive_search_passes_over_devices(run, host):
    outcome = run("grep -rc x /dev; find /dev -type f; ls /dev | grep zero", host)
    assert (outcome.stdout, outcome.stopped) == (b"zero\n", None)


@pytest.mark.parametrize(
    "text", ["x=$(echo 1 | bc 2>/dev/null) || true", "sort -R /dev/null | cat", "echo a | xargs zip"]
)
def test_a_refusal_cannot_be_hidden_and_saves_nothing(me, emulated_shell, text):
    result = me.call(Exec(f"echo before | tee staged; {text}; echo after; while :; do :; done"))
    assert (result.exit_code, result.output, me.cat("staged")) == (1, "before\n", None)
    assert "`gsv doctor`" in result.error


def test_output_and_errors_come_in_order(me, emulated_shell):
    assert me.call(Exec("echo a; echo b >&2; f() { echo c; echo d >&2; }; f; echo e")).output == "a\nb\nc\nd\ne\n"


def test_long_loops_over_lines_finish(me, emulated_shell):
    read = "seq 12000 > in; while IFS= read -r line; do n=$((n + 1)); done < in; echo $n"
    append = "head -n 2000 in | while read -r n; do printf '%0100d\\n' $n >> out; done; wc -l < out"
    assert me.sh(f"{read}; {append}") == "12000\n2000\n"


def test_tar_puts_nothing_outside_its_folder(run, host):
    run("mkdir d x; echo new > d/f; tar cf a.tar d/f; ln -s .. x/d", host)
    assert b"outside" in run("tar xf a.tar -C x", host).stderr and not (host.home / "f").exists()
