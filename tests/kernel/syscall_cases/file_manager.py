from gsv.protocol import fs, proc

_SHELF = "/home/victim/shelf"

AIMED = {
    "fs.browse": lambda v: fs.Browse(_SHELF),
    "fs.duplicate": lambda v: fs.Duplicate([f"{_SHELF}/a.md"], "~"),
    "fs.hide": lambda v: fs.Hide([f"{_SHELF}/a.md"]),
    "fs.move": lambda v: fs.Move([f"{_SHELF}/a.md"], "~", "b.md"),
    "fs.remove": lambda v: fs.Remove([_SHELF]),
}
SWEEPING = {"fs.find": lambda v: fs.Find("zebra"), "proc.summaries": lambda v: proc.Summaries([v.pid], 1000)}
PEOPLES_BUSINESS = (*AIMED, *SWEEPING)


def furnish(v, me, model):
    v.person.put(f"{_SHELF}/a.md", v.secret)
    v.person.put(f"{_SHELF}/{v.secret}.md", "")
