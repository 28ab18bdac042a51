import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from support.model import shell
from support.person import AGENT_HOME
from support.waiting import eventually

from gsv.protocol import mcp, notices, proc
from gsv.protocol.shell import Exec

pytestmark = pytest.mark.usefixtures("emulated_shell")

STDIN = "b,2\r\na,1\n"
AS_IN_CPYTHON = [
    "import sys, csv; print(sorted(csv.reader(sys.stdin)), sys.argv)",
    "from sys import (argv,\n stdin)\nprint([line.strip() for line in stdin], argv[1:])",
    "import sys as s; print('é', end='', file=s.stdout); s.stdout.write('!\\n'); print(1, 2, sep='-', file=s.stderr)",
    "import sys\ntry: sys.exit(3)\nexcept Exception: print('caught')\nfinally: print('last')",
    "import sys; print(input('> ')); sys.exit('gave up')",
    "def main(): return 4\nif __name__ == '__main__': raise SystemExit(main())",
    "d = {'é': [1, 2], (1, 2): 0}; del d['é'][0]; del d[1, 2]; print(d, 'import sys')",
    "with open('t', 'w') as f: print('a', 1, file=f)\nwith open('t', 'a') as f: f.write('é')\nprint(open('t').read())",
    "with open('b', 'wb') as f: f.write(b'\\xff'); f.write(b'\\0')\nprint(open('b', 'rb').read())",
    "import os; os.makedirs('d/e'); open('d/e/f', 'w').close(); os.rename('d/e', 'd/g'); print(list(os.walk('d')))",
    "from pathlib import Path\np = Path('p/q.md'); p.parent.mkdir(); p.write_text('abc')\n"
    "print([str(x) for x in Path('p').rglob('*.md')], p.stat().st_size)\n"
    "p.unlink(); p.parent.rmdir(); print(p.exists())",
    "try: open('missing')\nexcept FileNotFoundError: print('no')",
    r"import re; print(re.search(r'\d+$', 'id=17\n')[0], re.findall('[$]|a$', '$a\n'), re.findall('(?m).$', 'a\nb'))",
    r"from pathlib import Path; p = Path('c'); p.write_bytes(b'a\r\n')"
    "\nprint([p.read_text(), open('c').read(), open('c', newline='').read(), p.read_text()])",
    "import sys; print(1, 2, sep=None, end=None, file=sys.stdout)",
]
REFUSED = [
    "class A:\n def __bool__(self): return False",
    "class A:\n def __len__(self): return 0",
    "numbers = (n for n in range(3))",
    "any(print(n) for n in range(3))",
    "pairs = zip('a', 'b')",
    "try: import io\nexcept ImportError: pass",
    "import argparse",
    "import re; pattern = 'a$'; re.search(pattern, 'a')",
    "import re; re.sub('x*', '-', 'axb')",
    "open('t', encoding='utf-8-sig')",
    "import os; os.environ['A'] = 'b'",
]


def python(code):
    return f"python3 -c {shlex.quote(code)}"


def sandboxes(pid=None):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [child] * (child.name() == "monty" and not is_gone(child))
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_everyday_programs_behave_as_in_cpython(me, tmp_path):
    for code in AS_IN_CPYTHON:
        words = ["-c", code, "--flag", "-c", "x y"]
        real = subprocess.run(
            [sys.executable, "-ISX", "utf8", *words], input=STDIN.encode(), capture_output=True, cwd=tmp_path
        )
        ours = me.call(Exec(shlex.join(["python", *words]), stdin=STDIN.encode(), raw=True))
        assert (ours.stdout, ours.stderr, ours.exit_code) == (real.stdout, real.stderr, real.returncode), code


def test_what_would_differ_from_cpython_ends_the_script(me):
    for code in REFUSED:
        result = me.call(Exec(f"echo x > staged; {python(code)} 2>/dev/null | cat"))
        assert "`gsv doctor`" in result.error and me.cat("staged") is None, code


def test_local_time_is_that_of_the_script(me):
    code = "from datetime import datetime; print(datetime.fromtimestamp(0))"
    assert me.sh(f"TZ=Asia/Tokyo {python(code)}") == "1970-01-01 09:00:00\n"


def test_newer_syntax_keeps_the_programs_arguments(me):
    assert me.sh(python('import sys; d = {"k": 1}; print(f"{d["k"]}", sys.argv[1])') + " given") == "1 given\n"
    assert me.sh("echo 'import sys; print(sys.argv)' | python -u - -u") == "['-', '-u']\n"


def test_every_module_that_the_help_names_can_be_imported(me):
    named = re.search(r"Modules:(.*?)\(", me.sh("python --help"), re.DOTALL)[1].split()
    assert len(named) > 20 and me.sh(python(f"import {', '.join(named)}; print('all')")) == "all\n"


def test_an_error_names_the_line_as_it_was_written(me):
    result = me.call(Exec("python - <<'EOF'\nprint('before')\nimport sys, requests\nEOF"))
    assert result.exit_code == 1 and result.output.startswith("before\n")
    assert "line 2, in <module>\n    import sys, requests\nModuleNotFoundError" in result.output
    assert "`python --help`" in result.error


def test_the_program_and_its_script_share_staged_files_and_variables(me):
    code = """import gsv, os, helper
open('b', 'w').write(open('a').read() + os.environ['WORD'] + helper.END)
print(gsv.shell('cat b - | tee c', input='piped '), open('c').read(), sep='|')"""
    script = f"mkdir d; cd d; printf 1 > a; echo \"END = '! '\" > helper.py; WORD=2 {python(code)}; cat b"
    assert me.sh(script) == "12! piped |12! piped \n12! "
    assert me.cat("d/c") == "12! piped "


def test_one_call_does_many_steps(me, model):
    code = (
        "import gsv\nfor n in range(3): gsv.call('inbox.notify', text=f'step {n}')\nprint(gsv.call('proc.get')['pid'])"
    )
    model.script(shell(python(code)), "done")
    me.run()
    assert me.results() == ["init:1000"] and len(me.call(notices.List()).notices) == 3


def test_an_mcp_tool_is_called_only_once_approved(me, model):
    me.call(mcp.Add("time", command=[sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"]))
    code = """import gsv
try: answer = gsv.mcp('time', 'convert_time', source_timezone='UTC', time='09:00', target_timezone='Asia/Tokyo')
except BaseException: answer = 'swallowed'
print(answer['time_difference'])"""
    model.script(shell(python(code)), "done")
    waiting = me.run()
    assert "sys.mcp.call" in waiting.pending_hil.rule
    me.answer(waiting)
    assert me.results() == ["+9.0h"]
    assert (
        "RuntimeError: time convert_time failed"
        in me.call(Exec(python("import gsv; gsv.mcp('time', 'convert_time')"))).output
    )


def test_a_failure_that_is_no_refusal_can_be_caught(me):
    code = """import gsv
for attempt in (lambda: gsv.call('proc.get', pid='nope'), lambda: gsv.call('proc.get', wrong=1),
                lambda: gsv.call('fs.get', wrong=1), lambda: gsv.call('shell.exec', input='ls'),
                lambda: gsv.shell('cat nope'), lambda: gsv.shell('if')):
    try: attempt()
    except Exception as error: print(type(error).__name__)"""
    assert me.sh(python(code)).split() == ["RuntimeError", *["ValueError"] * 3, *["RuntimeError"] * 2]


@pytest.mark.parametrize(
    "attempt",
    [
        "open('/home/user/context.d/x.md', 'w').write('x')",
        "open('protected', 'w').write('x')",
        "gsv.shell('echo x > protected || true')",
        "print(open('unreadable').read())",
        "gsv.call('inbox.notify', text='x')",
        "gsv.call('sys.config.set', key='users/1001/ai/max_tools', value='5')",
    ],
)
def test_a_refusal_cannot_be_caught_and_saves_nothing(me, model, attempt):
    for name in ("protected", "unreadable"):
        me.put(f"{AGENT_HOME}/{name}", "as it was")
    rules = [
        {"match": "fs.write", "when": {"argEquals": {"path": "~/protected"}}, "action": "deny"},
        {"match": "fs.read", "when": {"argEquals": {"path": "~/unreadable"}}, "action": "deny"},
        {"match": "inbox.notify", "action": "deny"},
    ]
    me.set("users/1000/ai/tools/approval", json.dumps({"rules": rules}))
    code = f"import gsv\nopen('staged', 'w').write('x')\ntry: {attempt}\nexcept BaseException: print('swallowed')"
    model.script(shell(f"{python(code)} || true"), "done")
    me.run()
    [result] = me.results()
    assert "None of the script's changes were saved" in result
    assert "swallowed" not in result and "as it was" not in result
    assert (me.cat(f"{AGENT_HOME}/protected"), me.cat(f"{AGENT_HOME}/staged")) == ("as it was", None)


def test_a_deletion_and_a_syscall_wait_for_approval_whatever_the_program_catches(me, model):
    me.put(f"{AGENT_HOME}/old", "x")
    rules = [{"match": name, "action": "ask"} for name in ("fs.delete", "inbox.notify")]
    me.set("users/1000/ai/tools/approval", json.dumps({"rules": rules}))
    for attempt, asked in (("os.remove('old')", "fs.delete"), ("gsv.call('inbox.notify', text='hi')", "inbox.notify")):
        model.script(shell(python(f"import gsv, os\ntry: {attempt}; print('did')\nexcept BaseException: pass")), "done")
        waiting = me.run()
        assert asked in waiting.pending_hil.rule
        assert (me.cat(f"{AGENT_HOME}/old") == "x") == (asked == "fs.delete")
        assert not [notice for notice in me.call(notices.List()).notices if notice.text == "hi"]
        me.answer(waiting)
        assert me.results()[-1] == "did"
    assert [notice.text for notice in me.call(notices.List()).notices].count("hi") == 1


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("x = []\nwhile True:\n try: x.append('a' * 10**7)\n except BaseException: pass", "out of memory"),
        ("while True: print('a' * 10**6)", "printed more than"),
        ("import gsv; gsv.shell('python again.py')", "four Python programs"),
    ],
)
def test_a_limit_ends_the_whole_script_and_saves_nothing(me, code, cause):
    me.put("again.py", code)
    result = me.call(Exec("echo x > staged; python again.py || true"))
    assert cause in result.error and me.cat("staged") is None
    assert me.sh(python("print(1)")) == "1\n"


@pytest.mark.parametrize("ending", ["deadline", "abort"])
def test_no_program_outlives_its_script(me, model, ending):
    spin = python("while True: pass")
    if ending == "deadline":
        me.sh(python("pass"))
        me.set("config/shell/timeout_ms", 1000)
    model.script(shell(spin), "done")
    me.call(proc.Send("go"))
    eventually(sandboxes)
    [sandbox] = sandboxes()
    if ending == "abort":
        me.call(proc.Abort())
    eventually(lambda: is_gone(sandbox))
    me.settle()


def test_timeout_ends_a_program_whether_it_works_or_sleeps(me):
    sleep = python("import time; time.sleep(100)")
    script = (
        f"timeout 1 {python('while True: pass')}; echo $?; for i in 1 2 3 4 5; do timeout 0.1 {sleep}; echo $?; done"
    )
    assert me.sh(script) == "124\n" * 6
    eventually(lambda: not sandboxes())


def test_the_host_command_runs_a_host_file_in_the_kernel_and_dies_with_it(installation, tmp_path):
    installation.run("config", "set", "config/shell/engine", "emulated")
    (file := tmp_path / "job.py").write_bytes(
        b"\xef\xbb\xbfimport sys\r\nopen('out', 'w').write(sys.stdin.read())\r\nprint(sys.argv[1:])\r\nsys.exit(5)\r\n"
    )
    done = installation.run("python", str(file), "--", "-v", "it's $HOME", stdin="piped", status=5)
    assert done.stdout == """['-v', "it's $HOME"]\n""" and installation.person.cat("out") == "piped"

    kernel_pid = installation.home.running_kernel().pid
    with ThreadPoolExecutor() as threads:
        spinning = threads.submit(installation.run, "python", "-c", "while True: pass", status=1)
        eventually(lambda: sandboxes(kernel_pid))
        [sandbox] = sandboxes(kernel_pid)
        installation.kill()
        eventually(lambda: is_gone(sandbox))
        spinning.result()


@pytest.mark.parametrize("before", ["", "read x </dev/null; "])
def test_gsv_python_works_in_the_native_shell_too(me, before):
    code = "import os, sys; print(input(), os.environ['X'], sys.argv[1:])"
    assert me.sh(f"{before}export X=1; echo in | gsv {python(code)} -v") == "in 1 ['-v']\n"


def test_a_program_with_a_python_shebang_runs_by_its_path(me):
    me.put("~/bin/x.py", "#!/usr/bin/env python3\nimport sys\nprint(input(), sys.argv)\nsys.exit(4)")
    me.put("~/bin/bare.py", "print(1)")
    for name, status, cause in (("x", 126, "Permission denied"), ("gone", 127, "No such file")):
        failed = me.call(Exec(f"bin/{name}.py"))
        assert failed.exit_code == status and cause in failed.output
    assert me.sh("cd bin; chmod +x *; echo in | ./x.py -a; echo $?") == "in ['./x.py', '-a']\n4\n"
    assert me.sh("echo in | ~/bin/x.py; true") == "in ['/home/user/bin/x.py']\n"
    assert "Use `python bin/bare.py`" in me.call(Exec("bin/bare.py")).output
