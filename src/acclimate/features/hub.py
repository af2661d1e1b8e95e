"""Files from the Hugging Face hub."""

from pathlib import Path

from acclimate.errors import InputError, cause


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


def model_files(repository: str, revision: str) -> tuple[Path, Path]:
    return hub_file(repository, "config.json", revision), hub_file(repository, "model.safetensors", revision)


def download_error(location: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot load the backbone {location!r}: {cause(error)}. Check the name (see `acclimate backbones`) "
        "and the connection to huggingface.co, or pass a local folder as --backbone."
    )
