"""`acclimate.bench`: from a suite's name to its tables."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acclimate.api.values import listed, parse_sweep
from acclimate.benchmark.datasets import Datasets
from acclimate.benchmark.runner import run_jobs
from acclimate.benchmark.suite import load_suite, plan
from acclimate.benchmark.tables import Benchmark, write_results
from acclimate.errors import InputError, check_choice
from acclimate.methods.making import by_name
from acclimate.methods.parameters import COUNT
from acclimate.methods.table import BASELINE
from acclimate.runtime.settings import Runtime


def bench(
    suite: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    methods: Any = (),
    preset: str | None = None,
    against: str = BASELINE,
    out: str | os.PathLike[str] | None = None,
    sweep: Mapping[str, Any] | str = "",
    settings: str | Sequence[str] = (),
    tasks: str | Sequence[str] = (),
    seeds: int | None = None,
    backbone: str | None = None,
    from_images: bool = False,
    device: str = "auto",
    progress: bool = False,
    ray: str | None = None,
) -> Benchmark:
    """Run a published protocol, or one of your own. The tables show every comparable run that the folder holds.

    Parameters
    ----------
    suite
        A name that `acclimate bench` lists, or a TOML file.
    data
        The folder with the suite's data, which is downloaded if this is absent and the data is public.
    methods
        A list of the suite's rows, methods' names, "package.module:Class" and estimators with skada's convention, or a
        dict that names each. The default is all the suite's rows. No adaptation is always run.
    preset
        "paper" adds a row with its paper's settings beside each method that has such a preset.
    against
        The row that every other is tested against.
    out
        The folder for the tables and the finished runs; by default bench-results/SUITE.
    sweep
        One parameter and its values, as in {"mu": [0, 0.5]}.
    settings
        Only these of the suite's settings.
    tasks
        Only these tasks, as in ["A>W"].
    seeds
        In place of the suite's number of seeds.
    backbone
        In place of the suite's backbone.
    from_images
        Whether to embed the images even if `data` has ready-made features.
    device
        Where backbones and networks run.
    progress
        Whether to show progress on standard error.
    ray
        The address of a Ray cluster that embeds the images, or "local".

    Examples
    --------
    >>> import numpy as np, pathlib
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> np.savez("S.npz", X=Xs, y=ys); np.savez("T.npz", X=Xt, y=yt)
    >>> text = 'title = "Blobs"\\nprotocol = ""\\ndomains = { S.path = "S.npz", T.path = "T.npz" }'
    >>> _ = pathlib.Path("blobs.toml").write_text(text)
    >>> acclimate.bench("blobs.toml", data=".", methods=["sa"]).summary["method"].tolist()
    ['source-only', 'sa']
    """
    chosen = load_suite(os.fspath(suite))
    swept = _swept(sweep or chosen.sweep)
    if seeds is not None:
        COUNT.check("seeds", seeds)
    jobs = plan(chosen, by_name(listed(methods)), listed(settings), listed(tasks), seeds, swept, preset)
    folder, runtime = Path(out or Path("bench-results", chosen.name)), Runtime(device, progress=progress, ray=ray)
    datasets = Datasets(chosen, jobs, None if data is None else Path(data), backbone, from_images, runtime)
    for name in datasets.absent:
        missing = f"{data} holds no {chosen.domains[name].path}"
        warnings.warn(f"{missing}, so the tasks of {name} are left out.", stacklevel=2)
    parameter = swept[0] if swept else None
    runs = run_jobs(chosen, datasets, folder, runtime, parameter)
    check_choice("against", against, dict.fromkeys(runs["method"]))
    return write_results(chosen, runs, folder, parameter, against)


def _swept(sweep: Mapping[str, Any] | str) -> tuple[str, dict[str, Any]] | None:
    """The parameter, and its values by the text that the tables show."""
    if isinstance(sweep, str):
        return parse_sweep(sweep) if sweep else None
    if len(sweep) != 1:
        raise InputError(f"sweep is {sweep!r}. Give one parameter with its values, as in {{'mu': [0, 0.5]}}.")
    [(key, values)] = sweep.items()
    return key, {str(value): value for value in values}
