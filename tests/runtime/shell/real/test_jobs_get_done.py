"""Everyday jobs, with the real programs."""

import io
import json
import tarfile
import zipfile

import openpyxl
import pytest
from support.model import shell
from support.person import AGENT_HOME

from gsv.protocol import fs, oversight, storage
from gsv.protocol.shell import Exec

pytestmark = pytest.mark.usefixtures("real_shell")

TOTALS = """python - <<'EOF'
import pandas
totals = pandas.read_excel("sales.xlsx").groupby("region").amount.sum()
totals.plot.bar().figure.savefig("totals.png")
totals.to_excel("totals.xlsx")
print(totals.round(2).to_dict())
EOF"""


def content(me, path):
    return me.call(fs.Get([path])).files[0].data


def names(me):
    return me.sh(f"ls -A {AGENT_HOME}").split()


def test_a_workbook_becomes_totals_a_chart_and_a_workbook_with_no_question_and_undo_removes_them(me, model):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [("region", "amount"), ("north", 19.99), ("south", 5.5), ("north", 40.01)]:
        book.active.append(row)
    book.save(data)
    me.put(f"{AGENT_HOME}/sales.xlsx", data.getvalue())
    before = names(me)
    model.script(shell(TOTALS), "done")
    me.chat("go")
    assert me.results()[0].endswith("{'north': 60.0, 'south': 5.5}")
    assert content(me, f"{AGENT_HOME}/totals.png").startswith(b"\x89PNG")
    rows = openpyxl.load_workbook(io.BytesIO(content(me, f"{AGENT_HOME}/totals.xlsx"))).active.values
    assert list(rows) == [("region", "amount"), ("north", 60), ("south", 5.5)]
    assert names(me) == sorted([*before, "totals.png", "totals.xlsx"])
    me.call(oversight.Undo())
    assert names(me) == before


def test_git_works_across_scripts_with_no_question(me, model):
    model.script(
        shell("git init -q notes; cd notes; mkdir d; echo a | tee d/g > f; git add .; git commit -qm first"),
        shell("cd notes; git checkout -qb idea; echo b >> f; git commit -qam second; git checkout -q main"),
        shell("cd notes; git merge -q idea; git mv d e; git commit -qm third"),
        shell("cd notes; git fsck; git log --format=%s; git status --short"),
        "done",
    )
    assert me.run().state == "idle"
    assert me.results()[-1] == "third\nsecond\nfirst"


def test_read_only_files_and_folders_behave_as_in_bash(me):
    me.sh("mkdir -p d/e; echo a > d/e/f; chmod -R a-w d")
    me.sh("chmod u+w d/e; sed -i s/a/b/ d/e/f; chmod u-w d/e")
    assert me.sh("stat -c %a d d/e d/e/f; cat d/e/f") == "555\n555\n444\nb\n"
    me.sh("chmod -R u+w d; rm -r d")
    assert me.cat("d/e/f") is None


def test_a_person_is_told_when_a_private_file_made_the_results_private(me):
    me.sh("echo secret > diary; chmod 600 diary; echo a > open")
    assert me.call(Exec("cat open > copy")).notes == []
    [note] = me.call(Exec("cat diary open > both")).notes
    assert "so /home/user/both is private" in note


def test_a_virtual_environment_lasts(me):
    me.sh("python -m venv --without-pip v")
    assert me.sh(". v/bin/activate; python -c 'import sys, sqlite3; print(sys.prefix)'") == "/home/user/v\n"


def test_output_is_in_order_and_times_are_the_persons(me):
    me.set("config/server/timezone", "Asia/Tokyo")
    assert me.sh("echo a; echo b >&2; python -c 'print(1); exit(\"c\")'; date -d @0 +%H") == "a\nb\n1\nc\n09\n"


def test_after_each_approval_a_script_goes_on_where_it_stopped(me, model, site):
    send = f"curl -s -d $n {site.url}/hello"
    model.script(shell(f"echo once >> log; for n in 1 2; do {send}; done; echo end"), "done")
    assert me.answer(me.answer(me.run())).state == "idle"
    assert [seen.body for seen in site.seen] == [b"1", b"2"]
    assert (me.results(), me.cat(f"{AGENT_HOME}/log")) == (["hello\nhello\nend"], "once\n")


def test_a_refusal_ends_the_waiting_script(me, model, site):
    model.script(shell(f"curl -s -d x {site.url}/hello || echo more > f"), "done")
    me.answer(me.run(), "deny")
    assert (site.seen, me.cat(f"{AGENT_HOME}/f")) == ([], None)


def test_an_approval_outlasts_a_restart_and_nothing_is_done_twice(me, model, site, kernel):
    model.script(shell(f"for n in 1 2; do curl -s -d $n {site.url}/hello; done"), "done")
    second = me.answer(me.run())
    kernel.restart()
    with type(me).connect(kernel.url, kernel.home.token.read_text()) as again:
        assert again.answer(second).state == "idle"
    assert [seen.body for seen in site.seen] == [b"1", b"2"]


def test_pip_asks_once_and_what_it_installs_lasts_for_that_account_alone(me, model, site):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", f"answer = 42\n# {'x' * 500_000}")
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    site.serve("/simple/tiny/", '<a href="/tiny-1.0-py3-none-any.whl">tiny</a>', "text/html")
    site.serve("/tiny-1.0-py3-none-any.whl", wheel.getvalue(), "application/zip")
    use = "python -c 'import tiny; print(tiny.answer)'"
    model.script(shell(f"pip install -q -i {site.url}/simple tiny"), shell(use), "done")
    before = names(me)
    assert me.answer(me.run()).state == "idle"
    assert (me.results()[-1], names(me)) == ("42", before)
    assert "No module named 'tiny'" in me.call(Exec(use)).output
    assert "installed" in str(me.call(storage.GetStorage()))


def test_npm_asks_once_and_what_it_installs_lasts(me, model, site):
    package, manifest = io.BytesIO(), {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "index.js": "module.exports = 42"}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{site.url}/tiny.tgz"}}}
    site.serve("/tiny", json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))
    site.serve("/tiny.tgz", package.getvalue(), "application/gzip")
    model.script(shell(f"npm install --registry {site.url} tiny"), shell("node -p 'require(\"tiny\")'"), "done")
    assert me.answer(me.run()).state == "idle"
    assert me.results()[-1] == "42"
