from gsv.protocol import mail

_ID = "home-3f2a9c-1"

# No call names another person: each looks among the caller's own accounts. tests/services/mail has two people.
SWEEPING = {
    "mail.account.add": lambda v: mail.Add("home", "not an address", "password", replace=True),
    "mail.account.list": lambda v: mail.Accounts(),
    "mail.account.test": lambda v: mail.Check("home"),
    "mail.account.remove": lambda v: mail.Remove("home"),
    "mail.folders": lambda v: mail.Folders(),
    "mail.list": lambda v: mail.List("account:home"),
    "mail.read": lambda v: mail.Read(_ID),
    "mail.attachments": lambda v: mail.Attachments(_ID),
    "mail.send": lambda v: mail.Send(reply=_ID, text="x"),
    "mail.draft": lambda v: mail.Draft(reply=_ID),
    "mail.move": lambda v: mail.Move([_ID], "trash"),
    "mail.flag": lambda v: mail.Flag([_ID], read=True),
}
PEOPLES_BUSINESS = ("mail.account.add", "mail.account.test", "mail.account.remove")
