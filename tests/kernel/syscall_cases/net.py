from services.net.web_site import Site

from gsv.protocol import net

AIMED = {
    "net.send": lambda v: net.Send(f"{v.site.url}/echo", secret=v.secret),
    "net.secret.remove": lambda v: net.RemoveSecret(v.secret),
}
SWEEPING = {
    "net.fetch": lambda v: net.Fetch(f"{v.site.url}/echo"),
    "net.connect": lambda v: net.Connect("127.0.0.1", int(v.site.url.rpartition(":")[2])),
    "net.search": lambda v: net.Search("tea"),
    "net.secret.list": lambda v: net.ListSecrets(),
    "net.secret.set": lambda v: net.SetSecret("same-name", "site.test", "another value"),
}
PEOPLES_BUSINESS = ("net.secret.set", "net.secret.remove")
VIEWS = [lambda v: net.ListSecrets()]


def furnish(v, me, model):
    v.site, close = Site(), v.person.close
    v.person.close = lambda: (close(), v.site.__exit__())  # so the site goes with its visitor's client
    me.set("config/net/allow_private", "127.0.0.1")
    for name in (v.secret, "same-name"):
        v.person.call(net.SetSecret(name, v.site.url, v.secret))
