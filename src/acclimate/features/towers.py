"""The image half of a transformers model, as a module from pixels to one vector."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
import torch
import transformers
from transformers.utils import logging

from acclimate.errors import InputError, some
from acclimate.features.hub import download_error


class ImageTower(torch.nn.Module):
    def __init__(self, model: Any, *, pooled: bool) -> None:
        super().__init__()
        self.model = model
        self.pooled = pooled

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=pixels)
        if self.pooled and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        return output.last_hidden_state


def load_image_tower(location: str, revision: str | None) -> ImageTower:
    options = {"revision": revision, "trust_remote_code": False}
    try:
        with quiet():
            config = transformers.AutoConfig.from_pretrained(location, **options)
            config = getattr(config, "vision_config", config)
            # These settings can name kernels and other code for transformers to fetch and run.
            config._attn_implementation = config._experts_implementation = None
            vars(config).pop("quantization_config", None)
            if hasattr(config, "mask_ratio"):  # A masked autoencoder would hide random patches.
                config.mask_ratio = 0.0
            model, loading = transformers.AutoModel.from_pretrained(
                location, config=config, dtype=torch.float32, output_loading_info=True, weights_only=True, **options
            )
    except Exception as error:  # Covers the network, the files and unsupported architectures alike.
        raise download_error(location, error) from error

    # transformers fills missing weights with random ones. A classifier checkpoint has no pooler, which we
    # can do without; any other gap would make the features noise.
    missing = sorted(key for key in loading["missing_keys"] if "mask_token" not in key)
    essential = [key for key in missing if "pooler" not in key]
    if essential or model.main_input_name != "pixel_values":
        problem = f"lacks the weights {some(essential, 2)}" if essential else "does not take images"
        raise InputError(f"The backbone {location!r} {problem}. Choose one from `acclimate backbones`.")
    if config.model_type == "dinov2":
        # Only the class token is read, so the last block's feed-forward layer skips the patch tokens.
        model.encoder.layer[-1].mlp.register_forward_pre_hook(lambda _, inputs: (inputs[0][:, :1],))
    return ImageTower(model, pooled=not missing).eval()


def pack_tower(tower: ImageTower) -> tuple[str, dict[str, np.ndarray]]:
    """Its configuration and weights as transformers saves them, a form that later releases keep reading."""
    with TemporaryDirectory() as folder, quiet():
        tower.model.to("cpu", memory_format=torch.contiguous_format).save_pretrained(folder)
        config = Path(folder, "config.json").read_text(encoding="utf-8")
        tensors = safetensors.numpy.load(Path(folder, "model.safetensors").read_bytes())
    return config, {name: tensors[name] for name in sorted(tensors) if tower.pooled or "pooler" not in name}


def unpack_tower(config: str, tensors: dict[str, np.ndarray]) -> ImageTower:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "config.json").write_text(config, encoding="utf-8")
        safetensors.numpy.save_file(tensors, Path(folder, "model.safetensors"), {"format": "pt"})
        return load_image_tower(folder, None)


@contextmanager
def quiet() -> Iterator[None]:
    """Loading one tower of two is intended, so the unused weights are not worth a report."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
