"""Domain adaptation for image classification.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

_HOMES = {
    "backbones.module": ["TorchBackbone"],
    "errors": ["CollapseError", "InputError"],
    "methods.auto": ["AutoAdapt"],
    "methods.baselines": ["Baseline"],
    "methods.collaborative": ["CNRC", "CR", "TCLR", "TCNNR"],
    "methods.dictionary": ["LLC", "LMLLC", "SC", "TSC", "GraphSC", "LapLLC"],
    "methods.subspace.discrepancy": ["BDA", "JDA", "JGSA", "TCA"],
    "methods.subspace.geodesic": ["GFK", "SGF"],
    "methods.subspace.projections": ["CORAL", "PCA", "SA", "TSL"],
    "methods.fuzzy": ["FDA"],
    "methods.fewshot.similarity": ["ARCT", "MMF"],
    "methods.fewshot.symmetric": ["Symm"],
    "methods.fewshot.augmented": ["HFA"],
    "methods.deep.estimators": [
        "ADDA",
        "CDAN",
        "DAN",
        "DANN",
        "DSNE",
        "HAND",
        "MCC",
        "MCD",
        "SHOT",
        "SWD",
        "WMMD",
        "DeepCORAL",
        "DeepSourceOnly",
        "TwoStream",
    ],
    "methods.source_only": ["SourceOnly"],
    "methods.table": ["make_method"],
    "methods.task": ["stack"],
    "workflow.adaptation": ["adapt"],
    "workflow.matching": ["Matches", "match"],
    "workflow.model": ["Model", "load"],
    "workflow.result": ["Result"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

if TYPE_CHECKING:
    from acclimate.backbones.module import TorchBackbone as TorchBackbone
    from acclimate.errors import CollapseError as CollapseError
    from acclimate.errors import InputError as InputError
    from acclimate.methods.auto import AutoAdapt as AutoAdapt
    from acclimate.methods.baselines import Baseline as Baseline
    from acclimate.methods.collaborative import CNRC as CNRC
    from acclimate.methods.collaborative import CR as CR
    from acclimate.methods.collaborative import TCLR as TCLR
    from acclimate.methods.collaborative import TCNNR as TCNNR
    from acclimate.methods.deep.estimators import ADDA as ADDA
    from acclimate.methods.deep.estimators import CDAN as CDAN
    from acclimate.methods.deep.estimators import DAN as DAN
    from acclimate.methods.deep.estimators import DANN as DANN
    from acclimate.methods.deep.estimators import DSNE as DSNE
    from acclimate.methods.deep.estimators import HAND as HAND
    from acclimate.methods.deep.estimators import MCC as MCC
    from acclimate.methods.deep.estimators import MCD as MCD
    from acclimate.methods.deep.estimators import SHOT as SHOT
    from acclimate.methods.deep.estimators import SWD as SWD
    from acclimate.methods.deep.estimators import WMMD as WMMD
    from acclimate.methods.deep.estimators import DeepCORAL as DeepCORAL
    from acclimate.methods.deep.estimators import DeepSourceOnly as DeepSourceOnly
    from acclimate.methods.deep.estimators import TwoStream as TwoStream
    from acclimate.methods.dictionary import LLC as LLC
    from acclimate.methods.dictionary import LMLLC as LMLLC
    from acclimate.methods.dictionary import SC as SC
    from acclimate.methods.dictionary import TSC as TSC
    from acclimate.methods.dictionary import GraphSC as GraphSC
    from acclimate.methods.dictionary import LapLLC as LapLLC
    from acclimate.methods.fewshot.augmented import HFA as HFA
    from acclimate.methods.fewshot.similarity import ARCT as ARCT
    from acclimate.methods.fewshot.similarity import MMF as MMF
    from acclimate.methods.fewshot.symmetric import Symm as Symm
    from acclimate.methods.fuzzy import FDA as FDA
    from acclimate.methods.source_only import SourceOnly as SourceOnly
    from acclimate.methods.subspace.discrepancy import BDA as BDA
    from acclimate.methods.subspace.discrepancy import JDA as JDA
    from acclimate.methods.subspace.discrepancy import JGSA as JGSA
    from acclimate.methods.subspace.discrepancy import TCA as TCA
    from acclimate.methods.subspace.geodesic import GFK as GFK
    from acclimate.methods.subspace.geodesic import SGF as SGF
    from acclimate.methods.subspace.projections import CORAL as CORAL
    from acclimate.methods.subspace.projections import PCA as PCA
    from acclimate.methods.subspace.projections import SA as SA
    from acclimate.methods.subspace.projections import TSL as TSL
    from acclimate.methods.table import make_method as make_method
    from acclimate.methods.task import stack as stack
    from acclimate.workflow.adaptation import adapt as adapt
    from acclimate.workflow.matching import Matches as Matches
    from acclimate.workflow.matching import match as match
    from acclimate.workflow.model import Model as Model
    from acclimate.workflow.model import load as load
    from acclimate.workflow.result import Result as Result
else:

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'acclimate' has no attribute {name!r}")
        return getattr(import_module(f"acclimate.{_HOME_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
