"""What to look for in mail, as people type it into a mail program: `from:ann is:unread "the invoice"`."""

import re
from datetime import date, timedelta

from msgspec import Struct

from gsv.protocol.errors import Invalid

TERMS = "from:, to:, cc:, subject:, body:, is:unread, is:flagged, since:DATE, before:DATE, in:FOLDER and account:NAME"

_TERM = re.compile(r"""(?P<minus>-(?=\S))?(?:(?P<key>[a-z_]+):(?=\S))?(?:"(?P<phrase>[^"]*)"?|(?P<word>\S+))""", re.I)
_TEXTS = ("from", "to", "cc", "subject", "body")
_STATES = {
    "unread": "UNSEEN",
    "read": "SEEN",
    "flagged": "FLAGGED",
    "starred": "FLAGGED",
    "answered": "ANSWERED",
    "unanswered": "UNANSWERED",
}
_DATES = {"since": "SINCE", "after": "SINCE", "newer_than": "SINCE", "before": "BEFORE", "older_than": "BEFORE"}
_DAYS_IN = {"d": 1, "w": 7, "m": 30, "y": 365}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Term(Struct, frozen=True):
    key: str  # IMAP's, which holds nothing that was typed
    text: str | None = None


class Query(Struct):
    choices: list[list[Term]] = []  # each must hold, and holds if one of its terms does
    folder: str | None = None
    account: str | None = None


def parse(typed: str, today: date) -> Query:
    query, is_choice = Query(), False
    for found in _TERM.finditer(typed.replace("“", '"').replace("”", '"')):
        key, value = (found["key"] or "").lower(), " ".join((found["word"] or found["phrase"]).split())
        if not value.isprintable():
            raise Invalid("A search cannot hold control characters.")
        if found[0] in ("OR", "AND"):
            is_choice = found[0] == "OR" and bool(query.choices)
        elif key in ("in", "folder", "label") and not found["minus"]:
            query.folder = value
        elif key == "account" and not found["minus"]:
            query.account = value
        elif value and found[0].lower() not in ("*", "is:any"):
            term = _term(key, value, today)
            term = Term(f"NOT {term.key}", term.text) if found["minus"] else term
            query.choices.append([*(query.choices.pop() if is_choice else ()), term])
            is_choice = False
    return query


def imap_day(day: date) -> str:
    return f"{day.day}-{_MONTHS[day.month - 1]}-{day.year}"


def _term(key: str, value: str, today: date) -> Term:
    if key in _TEXTS:
        return Term(key.upper(), value)
    if key in _DATES:
        return Term(f"{_DATES[key]} {imap_day(_day(value.lower(), today))}")
    if key == "is" and value.lower() in _STATES:
        return Term(_STATES[value.lower()])
    if key == "has" and value.lower() in ("attachment", "attachments"):
        return Term("HEADER Content-Type", "multipart/mixed")
    if key in ("", "http", "https", "re"):
        return Term("TEXT", f"{key}:{value}" if key else value)
    raise Invalid(f"{key}:{value} is not a search term. There are {TERMS}. Put other text in double quotes.")


def _day(text: str, today: date) -> date:
    text = {"today": "0d", "yesterday": "1d"}.get(text, text)
    try:
        if ago := re.fullmatch(r"([0-9]{1,4})([dwmy])", text):
            return today - timedelta(int(ago[1]) * _DAYS_IN[ago[2]])
        if written := re.fullmatch(r"([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})", text):
            return date(*map(int, written.groups()))
    except (ValueError, OverflowError) as error:
        raise Invalid(f"There is no such day as {text}.") from error
    raise Invalid(f"{text!r} is not a date. Write 2027-03-14, today, yesterday, or a number of days such as 7d.")
