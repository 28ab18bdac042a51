from gsv.kernel.subsystem import Subsystem
from gsv.server.api import hook_route, one_offs
from gsv.server.api.chat import ChatApi
from gsv.server.api.late_answers import LateAnswers
from gsv.services.hooks import syscalls

SUBSYSTEM = Subsystem(
    tables=(syscalls.table,),
    extensions=(LateAnswers(),),
    pruners=(one_offs.prune,),
    routes=lambda kernel: [*ChatApi(kernel).routes(), hook_route.route(kernel)],
)
