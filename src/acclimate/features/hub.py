"""Files from the Hugging Face hub."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from acclimate.errors import InputError, cause

_NO_ACCESS = (
    "it is gated or private, or there is no such model. Check the name; for a gated one, accept its terms on "
    "huggingface.co and run `hf auth login`"
)
_REFUSALS = {
    401: _NO_ACCESS,
    403: _NO_ACCESS,
    429: "huggingface.co is limiting your rate of requests. Wait, or run `hf auth login` for a higher limit",
}


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """The copy already on this machine, else a download."""
    from huggingface_hub import constants

    # The hub client takes a fifth of a second to load, and a pinned file's place in its cache is documented.
    pinned = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots", revision or "", name)
    if revision and pinned.is_file():
        return pinned
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        known = try_to_load_from_cache(repository, name, revision=revision)
        return Path(known if isinstance(known, str) else hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # The hub client raises its own, its HTTP library's and the system's errors.
        raise download_error(repository, error) from error


def first_hub_file(repository: str, names: Sequence[str]) -> Path:
    """Of these, one that is already on this machine, else the first that the repository has."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # A bad name is reported below.
        names = [name for name in names if isinstance(try_to_load_from_cache(repository, name), str)] or names
    for name in names[:-1]:
        try:
            return hub_file(repository, name)
        except InputError as error:
            if _status(error) != 404:
                raise
    return hub_file(repository, names[-1])


def model_files(repository: str, revision: str) -> tuple[Path, Path]:
    return hub_file(repository, "config.json", revision), hub_file(repository, "model.safetensors", revision)


def download_error(location: str, error: Exception) -> InputError:
    reason = _REFUSALS.get(_status(error)) or (
        f"{cause(error)}. Check the name (see `acclimate backbones`) and the connection to huggingface.co, "
        "or pass a local folder as --backbone"
    )
    return InputError(f"Cannot load the backbone {location!r}: {reason}.")


def _status(error: BaseException | None) -> int:
    """The HTTP status behind an error, or 0. The libraries wrap a refusal in general advice about the connection."""
    if error is None:
        return 0
    return getattr(getattr(error, "response", None), "status_code", 0) or _status(error.__cause__)
