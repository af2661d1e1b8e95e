"""Small networks with random weights, saved as transformers saves them."""

import torch
import transformers

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
VISION = TINY | {"image_size": 16, "patch_size": 8}


def save_tiny(folder, kind, seed=0, **sizes):
    """Returns the model's own way to an image's vector."""
    torch.manual_seed(seed)
    text, vision = TINY | sizes, VISION | sizes
    if kind == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**vision))
    elif kind == "resnet":
        model = transformers.ResNetModel(transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1]))
    elif kind == "clip":
        model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=vision))
    elif kind == "siglip":
        model = transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=vision))
    else:
        model = transformers.Dinov2Model(transformers.Dinov2Config(**vision))
    model.eval().save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"size": 16, "image_mean": [0.1, 0.2, 0.3], "image_std": [1, 2, 3]}'
    )
    return {
        "vit": lambda x: model.vit(x).last_hidden_state[:, 0],
        "clip": lambda x: model.vision_model(x).pooler_output,
        "siglip": lambda x: model.vision_model(x).pooler_output,
        "dinov2": lambda x: model(x).pooler_output,
        "resnet": lambda x: model(x).pooler_output.flatten(1),
    }[kind]
