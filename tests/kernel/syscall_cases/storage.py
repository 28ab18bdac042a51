from gsv.protocol.storage import DropStorage, GetStorage

AIMED = {"sys.storage": lambda v: GetStorage(v.uid)}
SWEEPING = {"sys.storage.drop": lambda v: DropStorage("archives")}
PEOPLES_BUSINESS = ("sys.storage.drop",)
