"""Time the whole `acclimate adapt` command, cache empty and then warm, beside the plain recipe.

python benchmarks/end_to_end.py SOURCE TARGET [--backbone NAME] [--per-class N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from acclimate.backbones import hardware
from acclimate.backbones.table import BACKBONES, DEFAULT_BACKBONE
from acclimate.backbones.towers import load_image_tower

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", type=Path, nargs=2, help="class folders of JPEG files")
parser.add_argument("--backbone", default=DEFAULT_BACKBONE, choices=[k for k, v in BACKBONES.items() if v.revision])
parser.add_argument("--per-class", type=int, help="take only this many images of each class")
options = parser.parse_args()
entry = BACKBONES[options.backbone]
load_image_tower(entry.location, entry.revision)  # so that no download is timed


def seconds(*arguments, **environment):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - started


with tempfile.TemporaryDirectory() as scratch:
    folders, count = [Path(scratch, name) for name in ("source", "target")], 0
    for original, folder in zip(options.folders, folders, strict=True):
        for class_folder in original.iterdir():
            for path in sorted(class_folder.glob("*.jpg"))[: options.per_class]:
                (folder / class_folder.name).mkdir(parents=True, exist_ok=True)
                (folder / class_folder.name / path.name).symlink_to(path.resolve())
                count += 1
    adapt = ["-m", "acclimate", "adapt", *folders, "--backbone", options.backbone, "--device", "cpu"]
    cold, warm = (seconds(*adapt, "--out", f"{scratch}/run", ACCLIMATE_CACHE=f"{scratch}/cache") for _ in range(2))
    plain = seconds(Path(__file__).with_name("plain_recipe.py"), *folders, entry.location)

precision = hardware.choose_precision("auto", torch.device("cpu"), int8_safe=entry.int8_safe)
print(f"{count} images, {options.backbone} in {precision}, {torch.get_num_threads()} threads")
print(f"plain recipe {plain:.1f} s; cache empty {cold:.1f} s ({plain / cold:.2f}x); cache warm {warm:.1f} s")
floor, help_page = (
    min(seconds(*command) for _ in range(9)) for command in (["-c", "import typer"], ["-m", "acclimate", "--help"])
)
print(f"--help {help_page:.3f} s; importing typer alone {floor:.3f} s")
