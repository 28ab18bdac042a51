import json
import sqlite3
from contextlib import closing

from support.telegram import CHAT, TOKEN

from gsv.kernel.store import migrations
from gsv.kernel.store.transaction import marks


def test_the_bot_the_chat_and_the_backlog_of_0_1_0_go_on(kernel, telegram, me, model):
    posted = {"message_id": 1, "chat": {"id": CHAT, "type": "private"}, "from": {"id": CHAT, "username": None}}
    update = {"update_id": 1, "message": posted | {"text": "old", "photo": [], "voice": None}, "callback_query": None}
    with closing(sqlite3.connect(":memory:")) as old:
        for script in sorted(migrations.SCHEMA.glob("*.sql")):
            if script.name.endswith("_messengers.sql"):
                old.execute("INSERT INTO telegram_bot VALUES (42, 'b', ?, ?, 1000, 2, 1, NULL)", (TOKEN, telegram.url))
                chat = ("c", 1000, "telegram", "telegram", "@a", str(CHAT), None, 0, 0, None, None)
                old.execute(f"INSERT INTO channels VALUES ({marks(chat)})", chat)
                old.execute("INSERT INTO telegram_backlog VALUES (1, 'c', ?)", (json.dumps(update),))
            old.executescript(script.read_text())
        rows = [(name, old.execute(f"SELECT * FROM {name}").fetchone()) for name in ("bots", "channels", "backlog")]
    kernel.write(lambda tx: [tx.run(f"INSERT INTO {name} VALUES ({marks(row)})", *row) for name, row in rows])
    kernel.restart()
    assert telegram.said("done").chat == CHAT and model.requests[0].said == ["old"]
