from io import BytesIO

from dulwich.index import commit_tree, validate_path_element_hfs, validate_path_element_ntfs
from dulwich.object_store import MemoryObjectStore
from dulwich.objects import Blob, Commit, ObjectID
from dulwich.patch import write_blob_diff

from gsv.protocol.errors import Invalid
from gsv.services.packages.git.shapes import Content, Entry, Made, Signature


def check_name(name: str, path: str) -> None:
    """Refuses what git itself would not check out."""
    raw = name.encode(errors="replace")
    if "/" in name or not (validate_path_element_ntfs(raw) and (name.isascii() or validate_path_element_hfs(raw))):
        raise Invalid(f"{path[:200]!r} is not a path that git can safely hold. Rename it, or leave it out.")


def commit(kept: dict[str, Entry], changed: dict[str, Content], parent: str | None, signed: Signature) -> Made:
    store, entries = MemoryObjectStore(), dict(kept)
    for path, content in changed.items():
        for name in path.split("/"):
            check_name(name, path)
        store.add_object(blob := Blob.from_string(content.data))
        entries[path] = Entry(content.mode, blob.id.decode())
    made = Commit()
    made.tree = commit_tree(store, [(path.encode(), _id(sha), mode) for path, (mode, sha) in entries.items()])
    made.parents = [_id(parent)] if parent else []
    made.author = made.committer = f"{signed.author} <{signed.author}@gsv>".encode()
    made.author_time = made.commit_time = signed.at_ms // 1000
    made.author_timezone = made.commit_timezone = 0
    made.message = f"{signed.message}\n".encode()
    store.add_object(made)
    return Made(made.id.decode(), entries, {sha.decode(): store[sha].as_legacy_object() for sha in store})


def patch(versions: dict[str, tuple[Content | None, Content | None]]) -> str:
    written = BytesIO()
    for path, pair in versions.items():
        old, new = ((path.encode(), it.mode, Blob.from_string(it.data)) if it else (None, None, None) for it in pair)
        write_blob_diff(written, old, new)
    return written.getvalue().decode(errors="replace")


def _id(sha: str) -> ObjectID:
    return ObjectID(sha.encode())
