"""Peak memory of a whole process that fits 100,000 + 100,000 rows of 384 features.

    python benchmarks/memory.py [METHOD ...]

The rows are float64, the wider case, and their 0.61 GB counts towards the peak.
"""

import multiprocessing
import resource
import sys
import time

import numpy as np

import acclimate

ROWS, WIDTH, CLASSES = 100_000, 384, 10


def measure(name):
    rng = np.random.default_rng(0)
    X, truth = rng.standard_normal((2 * ROWS, WIDTH)), np.arange(2 * ROWS) % CLASSES
    for label in range(CLASSES):
        X[label::CLASSES] += rng.standard_normal(WIDTH)
    X[ROWS:] += rng.standard_normal(WIDTH)
    sample_domain = np.repeat([1, -1], ROWS)
    started = time.perf_counter()
    method = acclimate.make_method(name).fit(X, np.where(sample_domain > 0, truth, -1), sample_domain)
    seconds, accuracy = time.perf_counter() - started, method.score(X[-2000:], truth[-2000:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{name}: {peak / 1e9:.2f} GB, {seconds:.1f} s to fit, accuracy {accuracy:.1%}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["tca", "jda", "coral", "sa", "gfk"]:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=[name])
        process.start()
        process.join()
