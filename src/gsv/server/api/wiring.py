from gsv.kernel.subsystem import Subsystem
from gsv.server.api import hook_route, one_offs
from gsv.server.api.chat import ChatApi
from gsv.server.api.late_answers import LateAnswers

SUBSYSTEM = Subsystem(
    extensions=(LateAnswers(),),
    pruners=(one_offs.prune,),
    routes=lambda kernel: [*ChatApi(kernel).routes(), hook_route.route(kernel)],
)
