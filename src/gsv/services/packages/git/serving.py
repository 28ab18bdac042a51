"""The server's half of `git clone` and `git fetch`."""

from io import BytesIO
from pathlib import Path

from dulwich.errors import GitProtocolError
from dulwich.objects import ObjectID
from dulwich.protocol import ReceivableProtocol
from dulwich.refs import HEADREF, Ref
from dulwich.repo import Repo
from dulwich.server import FileSystemBackend, UploadPackHandler

from gsv.protocol.errors import Invalid
from gsv.services.packages.git.shapes import BRANCH


def upload_pack(scratch: Path, head: str | None, request: bytes | None) -> Path:
    """`scratch` holds loose objects in `loose`. Without a request, the answer lists the refs. Returns its file."""
    repo = Repo.init_bare(scratch / "repo", mkdir=True)
    for folder in scratch.glob("loose/*"):
        folder.rename(scratch / "repo/objects" / folder.name)
    repo.refs.set_symbolic_ref(HEADREF, Ref(BRANCH))
    if head:
        repo.refs[Ref(BRANCH)] = ObjectID(head.encode())
    with (answer := scratch / "answer").open("wb") as output:
        protocol = ReceivableProtocol(BytesIO(request or b"").read, output.write)
        if request is None:
            protocol.write_pkt_line(b"# service=git-upload-pack\n")
            protocol.write_pkt_line(None)
        try:
            backend = FileSystemBackend(str(scratch))
            UploadPackHandler(backend, ["repo"], protocol, stateless_rpc=True, advertise_refs=request is None).handle()
        except (GitProtocolError, ValueError) as error:
            raise Invalid(f"Bad git request: {str(error)[:200]}. If a commit was just made, fetch again.") from error
    return answer
