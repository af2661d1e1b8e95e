"""The libraries that the light install leaves out."""

from importlib import import_module
from typing import Any

from acclimate.errors import InputError

_EXTRA_OF = {
    "torch": "torch",
    "transformers": "torch",
    "onnxscript": "torch",
    "mahotas": "handcrafted",
    "skimage": "handcrafted",
    "ray": "ray",
}


def require(module: str, subject: str) -> Any:
    """Import a module of an extra, or say that `subject`, which begins the sentence, needs that extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(needs_extra(_EXTRA_OF[module.partition(".")[0]], subject)) from error


def needs_extra(extra: str, subject: str) -> str:
    return f'{subject} needs the {extra} extra: run pip install ".[{extra}]" in your clone of acclimate.'
