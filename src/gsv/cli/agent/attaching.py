from gsv.protocol import fs, proc


def request_with(text: str, pid: str, files: list[proc.Attachment]) -> proc.Send:
    """The app's tools work on this machine unless they name a target, and the files are saved in the kernel."""
    where = f'\n\n(Attached files are on the target "{fs.NATIVE_TARGET}".)' if files else ""
    return proc.Send(text + where, pid, media=files)
