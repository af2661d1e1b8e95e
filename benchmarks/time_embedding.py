"""From images to a classifier beside the plain recipe, and one image through a saved model."""

import os
import shutil
import statistics
import time
from itertools import islice, zip_longest
from pathlib import Path

import inputs
from measuring import command, forked, heading, show
from time_commands import acclimate, scratch

from acclimate.api.model import load
from acclimate.features.hub import model_files
from acclimate.features.table import BACKBONES

NAMES = "siglip-base", "dinov2-small"
DOMAINS = {"source": "amazon", "target": "webcam"}


def write_domains(count):
    """Office-31's photos if they are at hand, with at least five of each class. Otherwise synthetic ones."""
    data = os.environ.get("ACCLIMATE_DATA")
    for seed, (name, domain) in enumerate(DOMAINS.items(), 1):
        classes = sorted(Path(data, "office31", domain).iterdir())[: count // 5] if data else []
        in_turn = zip_longest(*(sorted(folder.iterdir()) for folder in classes))
        photos = list(islice((path for row in in_turn for path in row if path), count))
        if len(photos) < count:
            inputs.pictures(Path(name), count, (640, 480), seed)
            continue
        for path in photos:
            Path(name, path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path(name, path.parent.name))


def download(name):
    """And read the weights, so that neither side waits for the disk."""
    model_files(BACKBONES[name].location, BACKBONES[name].revision)[1].read_bytes()


def embedding(counts):
    """`counts` are numbers of photos, half in each domain."""
    heading("Backbone", "Photos", "Plain recipe, s", "`adapt`, s", "Ratio", "Again, s", "Peak, MB: plain / ours")
    for name in NAMES:
        forked(lambda name=name: download(name))
        for count in map(int, counts or (40, 1000)):
            with scratch():
                write_domains(count // 2)
                plain = command(Path(__file__).with_name("plain_recipe.py"), *DOMAINS, BACKBONES[name].location)
                cold, warm = (acclimate(f"adapt source target --backbone {name} --out run") for _ in range(2))
            show(f"`{name}`", count, plain[0], cold[0], f"{plain[0] / cold[0]:.1f}", warm[0], (plain[1], cold[1]))


def one_image(_):
    """Medians, over photos that are not in the cache."""
    heading("Backbone", "`predict`, s", "Peak, MB", "`Model.predict`, ms", "The network alone, ms", "Added")
    for name in NAMES:
        with scratch():
            write_domains(50)
            acclimate(f"adapt source target --backbone {name} --out run --no-cache --no-report")
            photos = sorted(Path("target").glob("*/*"))
            runs = [acclimate(f"predict run/model.acclimate {shutil.copy(path, 'one.jpg')}") for path in photos[:5]]
            whole, network = forked(lambda photos=photos: warm_milliseconds(photos[5:]))
        seconds, peak = map(statistics.median, zip(*runs, strict=True))
        show(f"`{name}`", seconds, peak, f"{whole:.1f}", f"{network:.1f}", f"{whole / network - 1:.0%}")


def warm_milliseconds(photos):
    os.environ["ACCLIMATE_CACHE"] = "cache"
    model, times = load("run/model.acclimate"), []
    with model.backbone().encoder("auto", 1) as encoder:
        for path in photos:
            image, started = model.backbone().read(path), time.perf_counter()
            model.predict([path])
            between = time.perf_counter()
            encoder.encode([image])
            times.append((between - started, time.perf_counter() - between))
    return [1000 * statistics.median(part) for part in zip(*times, strict=True)]
