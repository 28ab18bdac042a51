"""Assembles the system prompt from its layers. `gsv context show` prints the result of this same function."""

import posixpath
import re

from gsv.base.tools import text
from gsv.kernel.accounts import Account
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.store.transaction import Tx
from gsv.protocol.proc import ContextLayer, ContextPart, ContextResult
from gsv.runtime.fs import blobs, homes, nodes
from gsv.runtime.fs.nodes import Node
from gsv.runtime.process.prompt.extensions import PromptIndex, PromptSection, Reader, variable
from gsv.runtime.process.prompt.profiles import SHIPPED, Profile
from gsv.runtime.process.state import processes

_HEADINGS: dict[ContextLayer, str] = {
    "system": "system.context:",
    "profile": "profile.context:",
    "agent": "home.context:",
    "owner": "owner.context:",
    "memory": "memory",
    "index": "available.",
    "assignment": "process.context:",
}
_TEMPLATED = ("system", "profile", "agent")
_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_LARGEST_SHRINKAGE = 4  # UTF-16 and CRLF make a file at most this many times larger than its text


def assemble(tx: Tx, settings: Settings, profile: Profile, reader: Reader) -> ContextResult:
    account, owner = reader.account, reader.owner
    prompt = _Prompt(tx, settings[keys.MAX_CONTEXT_BYTES], reader)
    for name in settings.names():
        if name.startswith(keys.CONTEXT_PREFIX) and (key := keys.lookup(name)):
            prompt.add("system", f"config/{name}", name.removeprefix(keys.CONTEXT_PREFIX), settings.text(key) or "")
    if profile.context:
        prompt.add_files("profile", f"{profile.folder}/context.d", profile.context)
    else:
        for name, content in SHIPPED.get(profile.name, {}).items():
            prompt.add("profile", f"the shipped profile {profile.name}", name, content)
    prompt.add_home("agent", account)
    if reader.is_confined:  # a package or a reviewer could pass on the owner's private notes
        prompt.parts.append(ContextPart("owner", f"{owner.home}/context.d", 0, "the process is limited by mounts"))
    elif owner.uid != account.uid:
        prompt.add_home("owner", owner)
    for each in tx.extensions.of(PromptSection):
        source, content, omitted = each.section(tx, reader)
        if omitted:
            prompt.parts.append(ContextPart(each.layer, source, 0, omitted))
        else:
            prompt.add(each.layer, source, "", content)
    for index in tx.extensions.of(PromptIndex):
        if listing := index.text(tx, reader):
            prompt.add("index", f"the index of {index.name}", index.name, listing)
    assignment = processes.assignment(tx, reader.process.pid) if reader.process else []
    for file in sorted(assignment, key=lambda file: file.name):
        prompt.add("assignment", file.name, file.name, file.text)
    return ContextResult("\n\n---\n\n".join(prompt.sections), prompt.parts, prompt.max_bytes)


class _Prompt:
    def __init__(self, tx: Tx, max_bytes: int, reader: Reader) -> None:
        self._tx, self.max_bytes, self._reader = tx, max_bytes, reader
        self.sections: list[str] = []
        self.parts: list[ContextPart] = []

    def add(self, layer: ContextLayer, source: str, name: str, content: str, room: int | None = None) -> int | None:
        """Returns the bytes that it took, or None if that would be more than `room`."""
        content = content.removeprefix(text.BOM).replace("\r\n", "\n").replace("\r", "\n")
        if layer in _TEMPLATED:
            content = _VARIABLE.sub(self._value, content)
        size = len((content := content.strip()).encode())
        if room is not None and size > room:
            return None
        self.parts.append(ContextPart(layer, source, size, None if content else "it is empty"))
        if content:
            self.sections.append(f"[{_HEADINGS[layer]}{name}]\n{content}")
        return size

    def _value(self, found: re.Match[str]) -> str:
        return variable(self._tx, self._reader, found[1])

    def add_home(self, layer: ContextLayer, account: Account) -> None:
        folder = f"{account.home}/context.d"
        if any(node.kind != "dir" for node in nodes.fetch(self._tx, [folder]).values()):
            self.parts.append(ContextPart(layer, folder, 0, "it is a link or a file; make it a folder"))
        entries = {posixpath.basename(path): node for path, node in nodes.children(self._tx, folder).items()}
        files = {name: node for name, node in entries.items() if homes.is_markdown(name, node)}
        self.add_files(layer, folder, files)
        why = "only .md files that are directly in context.d, and not hidden, are loaded"
        self.parts += [ContextPart(layer, f"{folder}/{name}", 0, why) for name in entries if name not in files]

    def add_files(self, layer: ContextLayer, folder: str, files: dict[str, Node]) -> None:
        """Adds whole files in name order. The first that does not fit ends the layer."""
        room: int | None = self.max_bytes
        for name, node in files.items():
            source = f"{folder}/{name}"
            if node.kind == "link":  # its target could be changed without the approval that context.d needs
                self.parts.append(ContextPart(layer, source, 0, "it is a link; copy the file here instead"))
                continue
            taken = None
            if room is not None and node.size <= (room + 1024) * _LARGEST_SHRINKAGE:
                taken = self.add(layer, source, name, text.readable(blobs.read(self._tx, node.ref) or b""), room)
            if room is None or taken is None:
                why = "it does not fit in" if room is not None else "an earlier file did not fit in"
                self.parts.append(
                    ContextPart(layer, source, node.size, f"{why} ai/max_context_bytes ({self.max_bytes})")
                )
            room = None if room is None or taken is None else room - taken
