from gsv.protocol.backup import BackUp

AIMED = {}
FOR_ADMINISTRATORS = {"sys.backup": lambda v: BackUp("/no/such/folder")}
PEOPLES_BUSINESS = ("sys.backup",)
