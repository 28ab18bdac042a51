import pytest

from gsv.protocol import knowledge, skills
from gsv.protocol.errors import Forbidden


def test_skills_come_from_git_and_follow_it(me, other, git, site, tmp_path):
    git("init", "-b", "main", "kit")
    for name in ("a", "b"):
        (folder := tmp_path / "kit/skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text("First.")
    (folder / "link").symlink_to("../a")
    git("-C", "kit", "add", ".")
    git("-C", "kit", "commit", "-m", "first")
    url = f"{site.url}/git/kit"
    with pytest.raises(Forbidden, match="private address"):
        other.call(skills.Add(url=url))
    assert [each.name for each in me.call(skills.Add(url=f"{url}/tree/main/skills/a")).skills] == ["a"]
    added = me.call(skills.Add(url=url.replace("//", "//name:password@"), only=["b"]))
    assert "link" in added.warnings[0] and "password" not in me.sh("cat skills.d/b/.origin.json; audit")
    (folder / "SKILL.md").write_text("Second.")
    git("-C", "kit", "commit", "-am", "second")
    assert [(each.name, each.change) for each in me.call(skills.Update()).skills] == [("a", "same"), ("b", "updated")]
    assert [each.description for each in me.call(knowledge.ListSkills()).skills] == ["First.", "Second."]
