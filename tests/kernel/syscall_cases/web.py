from gsv.protocol.models import ListModels
from gsv.protocol.web import CreateLink, SetUpModel

AIMED = {
    "ai.setup": lambda v: SetUpModel("victim-agent", model="mock"),
    "ai.models": lambda v: ListModels("victim-agent"),
}
SWEEPING = {"web.link.create": lambda v: CreateLink()}
PEOPLES_BUSINESS = ("ai.setup", "ai.models", "web.link.create")
