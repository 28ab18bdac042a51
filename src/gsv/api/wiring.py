from gsv.api import hook_route, hooks, one_offs
from gsv.api.chat import ChatApi
from gsv.api.late_answers import LateAnswers
from gsv.kernel.subsystem import Subsystem

SUBSYSTEM = Subsystem(
    tables=(hooks.table,),
    extensions=(LateAnswers(),),
    pruners=(one_offs.prune,),
    routes=lambda kernel: [*ChatApi(kernel).routes(), hook_route.route(kernel)],
)
