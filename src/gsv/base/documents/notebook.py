"""A Jupyter notebook, cell by cell, with the text of its outputs."""

import json
import re
from typing import Any

from gsv.base.documents.outcome import Unreadable

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def markdown(data: bytes) -> str:
    try:
        notebook = json.loads(data)
        language = notebook.get("metadata", {}).get("language_info", {}).get("name", "")
        cells = [f"## Cell {number}\n\n{_cell(cell, language)}" for number, cell in enumerate(notebook["cells"], 1)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unreadable(f"is damaged, or is not a notebook of version 4 ({error}). Look at it with Shell.") from error
    return "\n\n".join(["[Edit works on the notebook's JSON, which Shell's `cat` shows.]", *cells])


def _cell(cell: dict[str, Any], language: str) -> str:
    source = "".join(cell["source"])
    if cell["cell_type"] != "code":
        return source
    outputs = (f"Output:\n{_fenced(_COLOUR.sub('', _output(each)))}" for each in cell.get("outputs", ()))
    return "\n\n".join([_fenced(source, language), *outputs])


def _output(output: dict[str, Any]) -> str:
    if output["output_type"] == "error":
        return "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    forms = output.get("data", {})
    return "".join(output.get("text") or forms.get("text/markdown") or forms.get("text/plain") or str(list(forms)))


def _fenced(content: str, language: str = "") -> str:
    fence = max(["``", *re.findall("`+", content)], key=len) + "`"
    return f"{fence}{language}\n{content.rstrip()}\n{fence}"
