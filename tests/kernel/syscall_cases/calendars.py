from gsv.protocol import calendar

_ID = "home-0123456789"

# No call names another person: each looks among the caller's own sources. tests/services/calendar has two people.
SWEEPING = {
    "calendar.source.add": lambda v: calendar.AddSource("home", "ftp://no", replace=True),
    "calendar.source.list": lambda v: calendar.Sources(),
    "calendar.source.test": lambda v: calendar.CheckSource("home"),
    "calendar.source.remove": lambda v: calendar.RemoveSource("home"),
    "calendar.list": lambda v: calendar.List(calendar="home"),
    "calendar.free": lambda v: calendar.Free(calendar="home"),
    "calendar.add": lambda v: calendar.Add("Lunch", "tomorrow"),
    "calendar.update": lambda v: calendar.Update("Lunch", id=_ID),
    "calendar.remove": lambda v: calendar.Remove(_ID),
}
PEOPLES_BUSINESS = ("calendar.source.add", "calendar.source.test", "calendar.source.remove")
