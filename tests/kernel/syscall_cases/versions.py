from gsv.protocol import fs

_DRAFT = "/home/victim/draft.md"

AIMED = {
    "fs.versions": lambda v: fs.Versions(_DRAFT),
    "fs.versions.get": lambda v: fs.GetVersion(_DRAFT, v.version),
    "fs.restore": lambda v: fs.Restore(_DRAFT, v.version),
    "fs.versions.erase": lambda v: fs.EraseVersions(_DRAFT),
    "fs.purge": lambda v: fs.Purge(_DRAFT),
}
SWEEPING = {
    "fs.versions": lambda v: fs.Versions("/"),
    "fs.versions.get": lambda v: fs.GetVersion("/", v.version),
    "fs.restore": lambda v: fs.Restore("/", v.version),
    "fs.versions.erase": lambda v: fs.EraseVersions("/"),
    "fs.purge": lambda v: fs.Purge("/"),
}
PEOPLES_BUSINESS = tuple(AIMED)
VIEWS = (lambda v: fs.Versions("/"),)


def furnish(v, me, model):
    v.person.put(_DRAFT, v.secret)
    v.person.put(_DRAFT, "rewritten")
    v.version = v.person.call(fs.Versions(_DRAFT)).versions[0].version
