from support.model import call

from gsv.protocol import apps


def furnish(v, me, model):
    v.app_pid = v.person.call(apps.Open(f"/{v.secret}")).pid
    model.script(call("Write", path="from-the-app.txt", content=v.secret))
    v.person.answer(v.person.run(v.secret, v.app_pid))


AIMED = {
    "agent.open": lambda v: apps.Open("/", slot=1),
    "agent.turn": lambda v: apps.GetTurn(v.app_pid),
    "agent.preset": lambda v: apps.SetPreset(v.app_pid, "all"),
    "agent.skills": lambda v: apps.Skills(v.app_pid),
    "agent.undo": lambda v: apps.Undo(v.app_pid),
    "agent.close": lambda v: apps.Close(v.app_pid),
    "agent.delete": lambda v: apps.Delete(1),
}
SWEEPING = {
    "sys.device.survey": lambda v: apps.Survey("theirs"),
    "agent.list": lambda v: apps.List(),
    "agent.status": lambda v: apps.Status(),
    "agent.tools": lambda v: apps.Tools(),
    "agent.reference": lambda v: apps.Reference("slots"),
}
PEOPLES_BUSINESS = tuple(
    f"agent.{name}"
    for name in ("open", "turn", "preset", "skills", "undo", "close", "delete", "list", "status", "tools")
)
VIEWS = [lambda v: apps.List()]
