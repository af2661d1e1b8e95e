"""Commands for the user to paste."""

import os
import re
from pathlib import Path

from acclimate.api.options import Options
from acclimate.api.recording import IN_MEMORY, record_options
from acclimate.runtime.shell import command_line, path_argument


def review_command(folder: Path) -> str:
    return command_line(["acclimate", "review", path_argument(folder)])


def rerun_command(options: Options, folder: Path, labels: Path) -> str | None:
    """The run again, with these labels. None if the command line cannot say it."""
    record, words = record_options(options, folder), ["acclimate", "adapt"]
    if IN_MEMORY in record.values():
        return None
    sources = [source for source in options.sources if source is not None]
    words += map(path_argument, [*sources[:1], options.target])
    words += [word for other in sources[1:] for word in ("--source", path_argument(other))]
    words += [word for key, text in record.get("params", {}).items() for word in ("--param", f"{key}={text}")]
    for name in (name for name in record if name not in ("source", "target", "params")):
        value, option = record["method"] if name == "method" else getattr(options, name), name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif isinstance(record[name], list) and not re.search("[,:]", "".join(map(str, value))):
            words += [f"--{option}", ",".join(map(str, value))]
        elif isinstance(value, str | os.PathLike | int | float):
            words += [f"--{option}", path_argument(str(value))] * ((name, value) != ("seed", 0))
        else:
            return None
    return command_line([*words, "--out", path_argument(folder), "--labels", path_argument(labels)])
