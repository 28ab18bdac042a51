import io
import json
import random
import stat
import tarfile
import zipfile

import pytest
from support.model import call, shell

from gsv.protocol import fs, knowledge, packages, proc, skills
from gsv.protocol.errors import Conflict, Invalid, NotFound, TooLarge
from gsv.services.knowledge.markdown import Head
from gsv.services.knowledge.skills import archives, programs

NEEDS = 'metadata: {"openclaw": {"requires": {"bins": ["sed", "no-such-1"], "anyBins": ["no-such-2", "awk"]}}}'
COLLECTION = {
    "all/README.md": "Not a skill.",
    "all/skills/a/SKILL.md": f"---\nname: ../Greet me\ndescription: Greets.\n{NEEDS}\n---\nRun {{baseDir}}/scripts/hi",
    "all/skills/a/scripts/hi": '#!/bin/sh\ncat "$(dirname "$0")/../word"',
    "all/skills/a/scripts/other": "#!/usr/bin/env -S no-such-3 -x\n",
    "all/skills/a/word": "hello",
    "all/skills/b/skill.md": "Counts things.",
    "__MACOSX/all/skills/b/SKILL.md": "\0",
}


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(files, **odd):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content.encode())
            archive.addfile(info, io.BytesIO(content.encode()))
        for name, kind in odd.items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, "../outside"
            archive.addfile(info)
    return out.getvalue()


def uploaded(files, **options):
    return skills.Add([packages.File(path, text.encode()) for path, text in files.items()], label="mine", **options)


def changes(result):
    return {skill.name: skill.change for skill in result.skills}


def test_an_archives_skills_are_shown_installed_and_run_by_an_agent(me, model, real_shell):
    shown = me.call(skills.Add(archive=zipped(COLLECTION), preview=True))
    assert changes(shown) == {"Greet-me": "new", "b": "new"} and not me.call(knowledge.ListSkills()).skills
    assert shown.skills[0].missing == ["no-such-1", "no-such-3"] and len(shown.skills[0].scripts) == 2
    with pytest.raises(Conflict, match="changed since"):
        me.call(uploaded(COLLECTION | {"all/skills/a/word": "bye"}, expect=shown.digest))
    me.call(uploaded(COLLECTION, expect=shown.digest))
    model.script(shell("skills show Greet-me; /home/user/skills.d/Greet-me/scripts/hi"), "done")
    me.run()
    [told] = me.results()
    assert "Run /home/user/skills.d/Greet-me/scripts/hi" in told and "Needs no-such-1, no-such-3," in told
    assert told.endswith("hello")


def test_adding_again_updates_but_keeps_what_was_edited_and_removal_is_whole(me):
    files = {"a/SKILL.md": "One.", "a/old": "", "b/SKILL.md": "Two.", "c/SKILL.md": "Three.", "d/SKILL.md": "Four."}
    me.put("~/skills.d/d/SKILL.md", "My own.")
    assert changes(me.call(uploaded(files)))["d"] == "kept"
    me.put("~/skills.d/b/SKILL.md", "Edited.")
    me.put("~/skills.d/a/__pycache__/x.pyc", "")
    del files["a/old"]
    result = me.call(uploaded(files))
    assert changes(result) == {"a": "updated", "b": "kept", "c": "same", "d": "kept"}
    assert "b has been edited" in result.warnings[0]
    assert me.sh("cd skills.d; ls a; cat b/* d/*") == "SKILL.md\nEdited.My own."
    assert changes(me.call(uploaded(files, only=["b"], replace=True))) == {"b": "updated"}
    with pytest.raises(NotFound, match="no skill e"):
        me.call(uploaded(files, only=["e"]))
    assert changes(me.call(skills.Add(archive=zipped(files), label="copy.zip", only=["a"]))) == {"a": "same"}
    with pytest.raises(Invalid, match="came from mine, and not from git"):
        me.call(skills.Update(["a"]))
    me.put("~/skills.d/SKILL.md", "---\nname: loose\n---")
    me.call(skills.Remove(["a", "loose", "d"]))
    assert me.sh("ls skills.d").split() == ["b", "c"]


def test_links_and_special_files_in_an_archive_are_left_out(me):
    archive = tarred({"./SKILL.md": "Text."}, soft=tarfile.SYMTYPE, hard=tarfile.LNKTYPE, pipe=tarfile.FIFOTYPE)
    result = me.call(skills.Add(archive=archive, label="/x/tidy.tar.gz"))
    assert len(result.warnings) == 3 and me.sh("ls skills.d/tidy") == "SKILL.md\n"
    (link := zipfile.ZipInfo("link")).external_attr = (stat.S_IFLNK | 0o777) << 16
    assert archives.unpack(zipped({"SKILL.md": "", link: "../outside"}))["link"].data == b""


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_bad_archive_gets_a_refusal(pack):
    for name in ("../x", "/x", "a/../../x", "..\\x"):
        with pytest.raises(Invalid, match="leads outside"):
            archives.unpack(pack({"SKILL.md": "", name: ""}))
    with pytest.raises(TooLarge):
        archives.unpack(pack({"SKILL.md": "x", "big": " " * packages.MAX_BYTES}))
    whole, chance = pack(COLLECTION), random.Random(1)
    for _ in range(300):
        at = chance.randrange(len(whole))
        try:
            found = archives.unpack(whole[:at] + chance.randbytes(2) + whole[at + 2 :])
        except (Invalid, TooLarge):
            continue
        assert {it.data.decode() for it in found.values()} <= {"", *COLLECTION.values()}


@pytest.mark.parametrize(
    "declared",
    [
        "metadata:\n  clawdbot:\n    requires:\n      bins:\n        - jq\n",
        'metadata:\n  {\n    "openclaw": {"requires": {"bins": ["jq", "../x"]},},\n  }\n',
        "prerequisites:\n  commands: [jq]\nmetadata: " + "[" * 3000 + "\n",
    ],
)
def test_requirements_are_read_as_other_agents_declare_them(declared):
    assert programs.needs(Head(f"---\n{declared}---\n"), {}) == [["jq"]]


def test_a_skill_that_only_a_person_may_call_for_is_hidden_however_that_is_spelled(me, model):
    hidden = [
        "disable_model_invocation: True",
        "disableModelInvocation: 'y' #",
        '"Disable-Model-Invocation":\n  on',
    ]
    hidden += ["metadata:\n  disable-model-invocation: 1", f"metadata: {json.dumps({'disableModelInvocation': True})}"]
    fields = {f"hidden{n}": field for n, field in enumerate(hidden)} | {"open": "disable-model-invocation: 'False'"}
    me.call(fs.Put([fs.Upload(f"~/skills.d/{n}.md", data=f"---\n{f}\n---\nText".encode()) for n, f in fields.items()]))
    model.script(shell("skills list; skills search text"), shell("skills show hidden0"), "done")
    me.run()
    for seen in (me.call(proc.Context()).prompt.partition("[available.skills]")[2], me.results()[0]):
        assert "open" in seen and "hidden" not in seen
    assert "Text" in me.results()[1] and len(me.call(knowledge.ListSkills()).skills) == 6


def test_an_agent_saves_a_skill_as_the_prompt_says_and_its_owner_can_remove_it(me, model):
    model.script(call("Write", path="~/skills.d/tea.md", content="Use to brew tea.\n\n1. Boil."), "done")
    me.answer(me.run())
    prompt = me.call(proc.Context()).prompt
    assert "Write ~/skills.d/NAME.md" in prompt and "- tea: Use to brew tea." in prompt
    me.call(skills.Remove(["tea"]))
    assert not me.call(knowledge.ListSkills()).skills


def test_the_command_uploads_a_folder_and_reads_it_again(installation, tmp_path):
    for name, content in COLLECTION.items():
        (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    (tmp_path / "source/all/skills/a/link").symlink_to("../../README.md")
    added = installation.run("skills", "add", str(tmp_path / "source"))
    assert "Greet-me (new; 4 files" in added.stdout and "Scripts: scripts/hi" in added.stdout
    assert "link is a link" in added.stderr
    (tmp_path / "source/all/skills/b/skill.md").write_text("Counts more.")
    assert "b (updated" in installation.run("skills", "update").stdout
    assert installation.run("skills", "remove", "b").stdout == "Removed /home/user/skills.d/b\n"
