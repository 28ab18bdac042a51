from gsv.protocol import memory

AIMED = {"memory.recalled": lambda v: memory.ListRecalled(v.pid)}
SWEEPING = {
    "memory.list": lambda v: memory.List(),
    "memory.add": lambda v: memory.Add("Keeps a horse"),
    "memory.replace": lambda v: memory.Replace(["zebra"], "Keeps a horse"),
    "memory.undo": lambda v: memory.Undo(),
    "memory.forget": lambda v: memory.Forget(["zebra"]),
}
VIEWS = (lambda v: memory.List(),)


def furnish(v, me, model):
    v.person.call(memory.Add(v.secret))
