"""The image half of a transformers model, as a module from pixels to one vector."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
import torch
import transformers
from transformers.utils import logging

from acclimate.errors import InputError, cause, some
from acclimate.features.hub import download_error
from acclimate.model.heads import LinearHead
from acclimate.model.recipe import Recipe

_CLASS_TOKEN = re.compile(r"\b(cls_\w*token|class_embedding)$")
_LUMINANCE = (0.299, 0.587, 0.114)


class ImageTower(torch.nn.Module):
    def __init__(self, model: Any, *, pooled: bool, mean_token: bool) -> None:
        super().__init__()
        self.model, self.pooled = model, pooled
        self.averages = mean_token and not any(_CLASS_TOKEN.search(name) for name, _ in model.named_parameters())

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = _run(self.model, pixels)
        if self.pooled and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        states = output.last_hidden_state
        return states.mean(1) if self.averages and states.ndim == 3 else states


class ClassifierTower(torch.nn.Module):
    """A classifier up to its last linear layer. A distilled one has two such layers, whose logits it averages."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.layers = [
            layer
            for name, layer in model.named_modules()
            if isinstance(layer, torch.nn.Linear)
            and layer.out_features == model.config.num_labels
            and re.search("classifier|^head", name)
        ]
        self._seen = threading.local()  # Several threads run one module.
        for layer in self.layers:
            layer.register_forward_pre_hook(lambda _, inputs: self._seen.inputs.append(inputs[0].flatten(1)))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat(self._pass(pixels)[1], dim=1)

    def _pass(self, pixels: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
        self._seen.inputs = []
        return _run(self.model, pixels).logits, self._seen.inputs

    def head(self) -> LinearHead:
        weights = np.vstack([layer.weight.detach().numpy().T for layer in self.layers])
        bias = sum(layer.bias.detach().numpy() for layer in self.layers if layer.bias is not None)
        return LinearHead(weights / len(self.layers), (bias + np.zeros_like(weights[0])) / len(self.layers))

    def head_gives_logits(self, size: int) -> bool:
        with torch.no_grad():
            logits, inputs = self._pass(torch.linspace(-1, 1, 3 * size**2).view(1, 3, size, size))
        return bool(inputs) and np.allclose(self.head().scores(torch.cat(inputs, dim=1).numpy()), logits, atol=1e-3)


def _run(model: Any, pixels: torch.Tensor) -> Any:
    if getattr(model.config, "num_channels", 3) == 1:
        pixels = (pixels * pixels.new_tensor(_LUMINANCE).view(3, 1, 1)).sum(1, keepdim=True)
    return model(pixel_values=pixels)


def load_image_tower(location: str, revision: str | None, recipe: Recipe) -> ImageTower:
    model, missing = _load(location, revision, as_classifier=False)
    # A classifier checkpoint has no pooler, which we can do without; any other gap would make the features noise.
    essential = [key for key in missing if "pooler" not in key]
    if essential or model.main_input_name != "pixel_values":
        problem = f"lacks the weights {some(essential, 2)}" if essential else "does not take images"
        raise InputError(f"The backbone {location!r} {problem}. Choose one from `acclimate backbones`.")
    if model.config.model_type == "dinov2":
        # Only the class token is read, so the last block's feed-forward layer skips the patch tokens.
        model.encoder.layer[-1].mlp.register_forward_pre_hook(lambda _, inputs: (inputs[0][:, :1],))
    tower = ImageTower(model, pooled=not missing, mean_token=recipe.mean_token).eval()
    _check_runs(tower, location, recipe.size)
    return tower


def load_classifier_tower(location: str, revision: str | None, recipe: Recipe) -> ClassifierTower:
    model, missing = _load(location, revision, as_classifier=True)
    if missing:
        raise InputError(f"{location} is no trained image classifier: it lacks the weights {some(missing, 2)}.")
    _check_runs(partial(_run, model), location, recipe.size)
    tower = ClassifierTower(model).eval()
    if not tower.head_gives_logits(recipe.size):
        raise InputError(f"The classifier {location} does not end in a linear layer. Give it as --backbone instead.")
    return tower


def _load(location: str, revision: str | None, *, as_classifier: bool) -> tuple[Any, list[str]]:
    """The model, and the names of the weights that its files lack, which transformers fills with random ones."""
    # Otherwise a model with only pickled weights makes transformers ask the hub, in the user's name, to convert it.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    loader = transformers.AutoModelForImageClassification if as_classifier else transformers.AutoModel
    try:
        with quiet():
            whole = transformers.AutoConfig.from_pretrained(location, **options)
            vision = getattr(whole, "vision_config", whole)
            for config in whole, vision:
                # These settings can name kernels and other code for transformers to fetch and run.
                config._attn_implementation = config._experts_implementation = None
                vars(config).pop("quantization_config", None)
            if hasattr(vision, "mask_ratio"):  # A masked autoencoder would hide random patches.
                vision.mask_ratio = 0.0
            options |= {"dtype": torch.float32, "weights_only": True, "use_kernels": False, "output_loading_info": True}
            model, loading = loader.from_pretrained(location, config=whole if as_classifier else vision, **options)
    except Exception as error:  # Covers the network, the files and unsupported architectures alike.
        raise download_error(location, error) from error
    return model, sorted(key for key in loading["missing_keys"] if "mask_token" not in key)


def _check_runs(tower: Callable[[torch.Tensor], Any], location: str, size: int) -> None:
    try:
        with torch.no_grad():
            tower(torch.zeros(1, 3, size, size))
    except Exception as error:  # Each architecture has its own way to refuse a shape, or to ask for more inputs.
        raise InputError(
            f"The backbone {location!r} fails on a picture of {size} x {size} pixels: {cause(error)}. "
            "Choose one from `acclimate backbones`."
        ) from error


def pack_tower(tower: ImageTower) -> tuple[str, dict[str, np.ndarray]]:
    """Its configuration and weights as transformers saves them, a form that later releases keep reading."""
    with TemporaryDirectory() as folder, quiet():
        tower.model.to("cpu", memory_format=torch.contiguous_format).save_pretrained(folder)
        config = Path(folder, "config.json").read_text(encoding="utf-8")
        tensors = safetensors.numpy.load(Path(folder, "model.safetensors").read_bytes())
    return config, {name: tensors[name] for name in sorted(tensors) if tower.pooled or "pooler" not in name}


def unpack_tower(config: str, tensors: dict[str, np.ndarray], recipe: Recipe) -> ImageTower:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "config.json").write_text(config, encoding="utf-8")
        safetensors.numpy.save_file(tensors, Path(folder, "model.safetensors"), {"format": "pt"})
        return load_image_tower(folder, None, recipe)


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
