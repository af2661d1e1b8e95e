"""How close each reduced precision stays to float32, and its speed on this machine.

python benchmarks/precision.py FOLDER N_IMAGES [BACKBONE ...]
"""

import sys
import time
from pathlib import Path

import numpy as np

from acclimate.features.embedding import embed_images
from acclimate.features.table import BACKBONES, make_backbone
from acclimate.numerics.rows import unit_rows
from acclimate.runtime.settings import Runtime

found, count = sorted(Path(sys.argv[1]).rglob("*.jpg")), int(sys.argv[2])
paths = found[:: max(1, len(found) // count)][:count]
for name in sys.argv[3:] or [name for name, entry in BACKBONES.items() if entry.revision]:
    features = {}
    for precision in ("float32", "bfloat16", *["int8"] * BACKBONES[name].known_vit):
        started = time.perf_counter()
        features[precision] = unit_rows(
            np.stack(embed_images(paths, make_backbone(name, precision), Runtime(cache=False))[0])
        )
        seconds, cosines = time.perf_counter() - started, np.vecdot(features[precision], features["float32"])
        print(f"{name}, {precision}: least cosine {cosines.min():.4f}; {seconds:.1f} s with loading", flush=True)
