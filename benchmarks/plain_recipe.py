"""What one would write without acclimate: transformers in float32, then logistic regression.

python benchmarks/plain_recipe.py SOURCE TARGET HUB_ID
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

source, target, name = sys.argv[1:]
device = "cuda" if torch.cuda.is_available() else "cpu"
processor, model = AutoImageProcessor.from_pretrained(name), AutoModel.from_pretrained(name, dtype=torch.float32)
model = getattr(model, "vision_model", model).eval().to(device)


@torch.inference_mode()
def embed(folder):
    paths, vectors = sorted(Path(folder).glob("*/*.jpg")), []
    for start in range(0, len(paths), 32):
        images = [Image.open(path).convert("RGB") for path in paths[start : start + 32]]
        inputs = processor(images=images, return_tensors="pt").to(device)
        vectors.append(model(**inputs).pooler_output.flatten(1).cpu().numpy())
    return np.vstack(vectors), [path.parent.name for path in paths]


print(f"accuracy {LogisticRegression(max_iter=1000).fit(*embed(source)).score(*embed(target)):.1%}")
