"""Makes a household through the real kernel, and keeps its database and what was seen of it in `formats/`."""

import json
import lzma
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from daemon.backup import household
from support.kernels import ThreadKernel
from support.model import ScriptedModel
from support.person import Person

FORMATS = Path(__file__).with_name("formats")


def unpack(number, home):
    """Returns what was seen of it."""
    kept = json.loads(lzma.decompress((FORMATS / f"{number}.json.xz").read_bytes()))
    home.create()
    home.database.write_bytes(lzma.decompress((FORMATS / f"{number}.db.xz").read_bytes()))
    home.token.write_text(kept["token"])
    return kept["seen"]


def main():
    os.environ["LOGNAME"] = "user"
    with TemporaryDirectory() as folder, closing(ScriptedModel()) as model:
        kernel = ThreadKernel(Path(folder))
        kernel.clock.freeze(household.NOW)
        kernel.start()
        token = kernel.home.token.read_text()
        with Person.connect(kernel.url, token) as me:
            me.set("config/ai/endpoint", model.url)
            me.set("config/ai/model", "mock")
            household.furnish(kernel, me, model)
        seen = household.observe(kernel)
        kernel.stop()
        with closing(sqlite3.connect(kernel.home.database)) as database:
            number = database.execute("PRAGMA user_version").fetchone()[0]
            database.execute("VACUUM")
        content = kernel.home.database.read_bytes()
    if leaked := [path for path in (folder, str(Path.cwd()), sys.prefix) if path.encode() in content]:
        sys.exit(f"The database names {leaked[0]}, a path of this machine, so it was not kept.")
    (FORMATS / f"{number:03}.db.xz").write_bytes(lzma.compress(content))
    (FORMATS / f"{number:03}.json.xz").write_bytes(lzma.compress(json.dumps({"token": token, "seen": seen}).encode()))
    print(f"Kept format {number} in {FORMATS}")


if __name__ == "__main__":
    main()
