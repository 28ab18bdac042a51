from gsv.protocol.proc import Give

AIMED = {"proc.give": lambda v: Give(["/home/victim/notes/plan.txt"])}
