"""The names of accounts and groups, from the script's own /etc."""

from functools import cached_property

from gsv.runtime.shell.interpreter.files import ScriptFiles


class Table:
    """/etc/passwd or /etc/group: each row has a name first and a number third."""

    def __init__(self, text: str) -> None:
        rows = (line.split(":") for line in text.splitlines())
        self.rows = {int(row[2]): row for row in rows if len(row) >= 4 and row[2].isdecimal()}

    def name(self, number: int) -> str:
        return self.rows[number][0] if number in self.rows else str(number)

    def number(self, name: str) -> int | None:
        named = next((number for number, row in self.rows.items() if row[0] == name), None)
        return int(name) if named is None and name.isdecimal() and len(name) < 10 else named


class Names:
    def __init__(self, files: ScriptFiles) -> None:
        self._files = files

    @cached_property
    def users(self) -> Table:
        return self._table("/etc/passwd")

    @cached_property
    def groups(self) -> Table:
        return self._table("/etc/group")

    def primary_group(self, uid: int) -> int | None:
        return int(self.users.rows[uid][3]) if uid in self.users.rows else None

    def groups_of(self, username: str, gid: int) -> list[int]:
        others = (number for number, row in self.groups.rows.items() if username in row[3].split(","))
        return list(dict.fromkeys([gid, *others]))

    def _table(self, path: str) -> Table:
        try:
            return Table(self._files.read(path).decode(errors="replace"))
        except (FileNotFoundError, PermissionError):  # as in a process limited by mounts: numbers stand in for names
            return Table("")
