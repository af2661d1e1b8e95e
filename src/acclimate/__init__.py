"""Domain adaptation for image classification.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from acclimate.methods.table import METHODS as _METHODS
from acclimate.version import __version__

_HOMES = {
    "api.adaptation": ["adapt"],
    "api.comparison": ["Comparison", "compare"],
    "api.embedding": ["Embeddings", "embed"],
    "api.evaluation": ["evaluate"],
    "api.exporting": ["export"],
    "api.matching": ["Matches", "match"],
    "api.model": ["Model", "load"],
    "api.predicting": ["Predictions", "predict"],
    "api.result": ["Result"],
    "api.sorting": ["sort"],
    "benchmark.bench": ["bench"],
    "benchmark.tables": ["Benchmark"],
    "data.synthetic": ["make_shifted_blobs"],
    "errors": ["CollapseError", "DriftError", "InputError"],
    "features.module": ["TorchBackbone"],
    "methods.making": ["make_method"],
    "methods.stacking": ["stack"],
    "reviewing.server": ["Review", "review"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
_HOME_OF |= {entry.class_name: f"methods.{entry.location.partition(':')[0]}" for entry in _METHODS.values()}
__all__ = sorted(_HOME_OF)

if TYPE_CHECKING:  # Only for editors and type checkers.
    from acclimate.api.adaptation import adapt
    from acclimate.api.comparison import Comparison, compare
    from acclimate.api.embedding import Embeddings, embed
    from acclimate.api.evaluation import evaluate
    from acclimate.api.exporting import export
    from acclimate.api.matching import Matches, match
    from acclimate.api.model import Model, load
    from acclimate.api.predicting import Predictions, predict
    from acclimate.api.result import Result
    from acclimate.api.sorting import sort
    from acclimate.benchmark.bench import bench
    from acclimate.benchmark.tables import Benchmark
    from acclimate.data.synthetic import make_shifted_blobs
    from acclimate.errors import CollapseError, DriftError, InputError
    from acclimate.features.module import TorchBackbone
    from acclimate.methods.auto import AutoAdapt
    from acclimate.methods.baselines import Baseline
    from acclimate.methods.collaborative import CNRC, CR, TCLR, TCNNR
    from acclimate.methods.deep.estimators import (
        ADDA,
        CDAN,
        DAN,
        DANN,
        DSNE,
        HAND,
        MCC,
        MCD,
        SHOT,
        SWD,
        WMMD,
        DeepCORAL,
        DeepSourceOnly,
        TwoStream,
    )
    from acclimate.methods.dictionary import LLC, LMLLC, SC, TSC, GraphSC, LapLLC
    from acclimate.methods.fewshot.augmented import HFA
    from acclimate.methods.fewshot.similarity import ARCT, MMF
    from acclimate.methods.fewshot.symmetric import Symm
    from acclimate.methods.fuzzy import FDA
    from acclimate.methods.making import make_method
    from acclimate.methods.source_only import SourceOnly
    from acclimate.methods.stacking import stack
    from acclimate.methods.subspace.discrepancy import BDA, JDA, JGSA, TCA
    from acclimate.methods.subspace.geodesic import GFK, SGF
    from acclimate.methods.subspace.projections import CORAL, PCA, SA, TSL
    from acclimate.reviewing.server import Review, review
else:

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'acclimate' has no attribute {name!r}")
        return getattr(import_module(f"acclimate.{_HOME_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
