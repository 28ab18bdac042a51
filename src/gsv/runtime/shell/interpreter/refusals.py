"""What the emulated shell says when it cannot do a thing as the real programs do."""


class Refused(Exception):
    """Ends the whole script, so that no pipeline or `|| true` turns it into a wrong result."""

    def __init__(self, what: str, instead: str = "") -> None:
        advice = f" Use {instead}." if instead else ""
        super().__init__(
            f"The emulated shell does not have {what}.{advice} The real shell has it: see `gsv doctor`."
            " The script was stopped, and its unsaved changes were dropped."
        )
