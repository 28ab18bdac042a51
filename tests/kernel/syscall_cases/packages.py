from gsv.protocol import packages, repos

MANIFEST = """
name = "{name}"
description = "{text}"
capabilities = ["shell.exec"]
commands.say.run = "echo {text}"
"""


def _files(name, text):
    return [packages.File(packages.MANIFEST, MANIFEST.format(name=name, text=text).encode())]


def furnish(v, me, model):
    v.person.put("~/diary/day.txt", v.secret)
    v.person.call(repos.Create("~/diary"))
    v.person.call(repos.Commit("diary", v.secret))
    v.person.put("~/diary/day.txt", f"{v.secret} again")
    v.person.call(packages.Add(_files("private", v.secret)))
    v.person.call(packages.Approve("private"))
    v.person.call(packages.Enable("private"))


AIMED = {
    "repo.create": lambda v: repos.Create("/home/victim/context.d"),
    "repo.status": lambda v: repos.Status("victim/diary"),
    "repo.diff": lambda v: repos.Diff("victim/diary"),
    "repo.log": lambda v: repos.Log("/home/victim/diary"),
    "repo.clone": lambda v: repos.Clone("victim/packages/private"),
    "repo.discard": lambda v: repos.Discard("victim/diary"),
    "repo.commit": lambda v: repos.Commit("victim/diary", "mine"),
    "repo.share": lambda v: repos.Share("victim/diary", "user"),
    "repo.remove": lambda v: repos.Remove("victim/diary"),
    "pkg.add": lambda v: packages.Add(folder=f"/var/src/{v.uid}/private", update=True),
    "pkg.run": lambda v: packages.Run("private", "say"),
    "pkg.review": lambda v: packages.Review("private"),
    "pkg.approve": lambda v: packages.Approve("private"),
    "pkg.enable": lambda v: packages.Enable("private"),
    "pkg.disable": lambda v: packages.Disable("private"),
    "pkg.remove": lambda v: packages.Remove("private"),
}
SWEEPING = {"repo.list": lambda v: repos.List(), "pkg.list": lambda v: packages.List()}
PEOPLES_BUSINESS = ("repo.share", "repo.remove", "pkg.approve", "pkg.enable", "pkg.disable", "pkg.remove")
VIEWS = [lambda v: repos.List(), lambda v: packages.List(), lambda v: repos.Status("diary")]
