"""A syscall's refusal of an argument, in the words of a form."""

import re

import msgspec

from gsv.protocol.errors import Invalid

_FAULT = re.compile(r"(?P<fault>.*) - at `\$.*?(?P<field>\w+)(?:\[[^]]*\])*`", re.DOTALL)
_WORDINGS = {
    r"Expected `str` of length <= (\d+)": "is too long. Use at most {:,} characters.",
    r"Expected `str` of length >= 1": "is empty. Fill it in.",
    r"Expected `(?:array|object)` of length <= (\d+)": "has too many entries. Give at most {:,}.",
    r"Expected `(?:int|float)` <=? .*": "is too large. Give a smaller one.",  # its unit may not be the form's
    r"Expected `(?:int|float)` >=? .*": "is too small. Give a larger one.",
    r"Expected `str` matching regex .*": "has a character or a length that it cannot have. Try a short, plain word.",
    r"Invalid enum value .*": "is not one of the choices. Pick one from the list.",
}


def in_plain_words(error: Invalid) -> Invalid:
    cause = error.__cause__
    if isinstance(cause, msgspec.ValidationError) and (found := _FAULT.fullmatch(str(cause))):
        field = re.sub("(?=[A-Z])", " ", found["field"]).lower()
        for pattern, wording in _WORDINGS.items():
            if fault := re.fullmatch(pattern, found["fault"], re.DOTALL):
                return Invalid(f"The field “{field}” {wording.format(*map(int, fault.groups()))}")
    return error
