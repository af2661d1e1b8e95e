"""Parameters that a family of methods shares are described once, in its base class, and shown for every member."""

import inspect
import re
from dataclasses import is_dataclass

_SECTION = re.compile(r"^(?=[A-Z][\w ]*\n-{3,}$)", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+)\b.*(?:\n +.*)*", re.MULTILINE)


def with_inherited_entries(cls: type, parameters: list[str]) -> str:
    """The class's numpydoc text, describing each of `parameters`, and its bases' attributes beside its own."""
    summary, sections = _parse(cls)
    lineage = [_parse(base)[1] for base in reversed(cls.__mro__) if is_dataclass(base)]
    described, attributes = (
        {entry[1]: entry[0] for own in lineage for entry in _ENTRY.finditer(own.get(title, ""))}
        for title in ("Parameters", "Attributes")
    )
    merged = {
        "Parameters": "\n".join(described[name] for name in parameters if name in described),
        "Attributes": "\n".join(attributes.values()),
    }
    merged |= {title: body for title, body in sections.items() if title not in merged}
    return "\n\n".join([summary, *(f"{title}\n{'-' * len(title)}\n{body}" for title, body in merged.items())])


def _parse(cls: type) -> tuple[str, dict[str, str]]:
    # A base's merged text leaves out the parameters that only some of its family have.
    summary, *sections = _SECTION.split(inspect.cleandoc(vars(cls).get("_written_doc", cls.__doc__) or ""))
    return summary.strip(), {title: body.strip() for title, _, body in (text.split("\n", 2) for text in sections)}
