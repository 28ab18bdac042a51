from gsv.protocol import accounts

AIMED = {"account.credentials": lambda v: accounts.ListCredentials("victim")}
FOR_ADMINISTRATORS = {
    "account.disable": lambda v: accounts.DisableAccount("victim"),
    "account.enable": lambda v: accounts.EnableAccount("victim"),
    "account.reset": lambda v: accounts.ResetPassword("victim", revoke=True),
    "account.spending": lambda v: accounts.GetSpending(),
    "account.revoke": lambda v: accounts.RevokeCredentials("victim"),
}
PEOPLES_BUSINESS = (*AIMED, *FOR_ADMINISTRATORS)
