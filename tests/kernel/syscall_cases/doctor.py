from gsv.protocol.doctor import Examine

AIMED = {}
SWEEPING = {"sys.doctor": lambda v: Examine(host=False)}
PEOPLES_BUSINESS = ("sys.doctor",)
