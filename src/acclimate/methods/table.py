"""The table of methods. The command line, the docs and the shared tests all read it. It imports no estimator."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any, Literal

BASELINE = "source-only"
LabelUse = Literal["no", "optional", "required"]
# Rejection of unknown classes, a memory in its model, and the fields of `task.Resources`.
Takes = Literal["unknown", "memory", "names", "altered", "network", "saved"]


@dataclass(frozen=True)
class MethodEntry:
    family: str  # its page under docs/methods
    location: str  # module:class below this package
    use: str
    cost: str  # time, for n rows of d features in C classes
    reference: str = ""
    labels: LabelUse = "optional"  # whether target labels can, or must, be given
    takes: Collection[Takes] = ()
    fixed: dict[str, Any] = field(default_factory=dict)  # the parameters that tell it from its class's other rows
    paper: dict[str, Any] | None = None  # those in which its paper differs from our defaults
    paper_on_images: dict[str, Any] = field(default_factory=dict)  # more of them, which features cannot serve

    @property
    def class_name(self) -> str:
        return self.location.partition(":")[2]

    def load(self) -> Any:
        return getattr(import_module(f"{__package__}.{self.location.partition(':')[0]}"), self.class_name)


_auto, _collaborative, _dictionary, _subspace, _fuzzy = (
    partial(MethodEntry, family) for family in ("auto", "collaborative", "dictionary", "subspace", "fuzzy")
)
_few_shot = partial(MethodEntry, "few-shot", labels="required")
_deep = partial(MethodEntry, "deep", takes={"network"})


def _baseline(use: str, rows: str, classifier: str, preprocess: str = "unit", family: str = "few-shot") -> MethodEntry:
    fixed = {"train_on": rows, "classifier": classifier, "preprocess": preprocess}
    labels: LabelUse = "no" if rows == "source" else "required"
    return MethodEntry(family, "baselines:Baseline", use, "n^2", labels=labels, fixed=fixed)


METHODS = {
    "auto": _auto(
        "auto:AutoAdapt",
        "The default; needs no settings",
        "n^2",
        "ours",
        takes={"unknown", "memory", "names", "altered"},
    ),
    "source-only": _auto("source_only:SourceOnly", "No adaptation: the baseline to beat", "n d C", labels="no"),
    "tclr": _collaborative(
        "collaborative:TCLR",
        "Histogram features; target classes form tight groups",
        "n^2",
        "Tang et al., 2017",
        paper={},
        paper_on_images={"neighbors": "pixels"},
    ),
    "tcnnr": _collaborative("collaborative:TCNNR", "TCLR with one neighbour", "n^2", "Tang et al., 2016"),
    "cnrc": _collaborative("collaborative:CNRC", "TCLR with no neighbours", "n^2", "Waqas et al., 2013"),
    "cr": _collaborative("collaborative:CR", "Plain collaborative coding", "n^2", "Zhang et al., 2011"),
    "lmllc": _dictionary(
        "dictionary:LMLLC", "Local codes with a graph and matched means", "n^2", "Meng et al.", paper={"overlap": 0}
    ),
    "lapllc": _dictionary("dictionary:LapLLC", "LMLLC without matched means", "n^2", "Min et al., 2016"),
    "llc": _dictionary("dictionary:LLC", "Local codes alone", "n^2", "Wang et al., 2010"),
    "tsc": _dictionary(
        "dictionary:TSC", "Sparse codes with a graph and matched means; good on pixels", "n^2", "Long et al., 2013"
    ),
    "graphsc": _dictionary("dictionary:GraphSC", "TSC without matched means", "n^2", "Zheng et al., 2011"),
    "sc": _dictionary("dictionary:SC", "Sparse codes alone", "n^2", "Lee et al., 2007"),
    "pca": _subspace("subspace.projections:PCA", "One subspace for both domains", "n d^2"),
    "tca": _subspace("subspace.discrepancy:TCA", "The domains' means differ", "n d^2", "Pan et al., 2011"),
    "jda": _subspace("subspace.discrepancy:JDA", "Each class moves in its own way", "n^2", "Long et al., 2013"),
    "bda": _subspace(
        "subspace.discrepancy:BDA", "JDA with a weight between means and class means", "n^2", "Wang et al., 2017"
    ),
    "jgsa": _subspace(
        "subspace.discrepancy:JGSA",
        "A map for each domain; the most accurate of its family on SURF",
        "n^2 + d^3",
        "Zhang et al., 2017",
    ),
    "gfk": _subspace("subspace.geodesic:GFK", "The domains lie in different subspaces", "n d^2", "Gong et al., 2012"),
    "sgf": _subspace("subspace.geodesic:SGF", "GFK's sampled forerunner", "n d^2", "Gopalan et al., 2011"),
    "sa": _subspace("subspace.projections:SA", "The quickest alignment of subspaces", "n d^2", "Fernando et al., 2013"),
    "coral": _subspace("subspace.projections:CORAL", "The domains' covariances differ", "n d^2", "Sun et al., 2016"),
    "tsl": _subspace("subspace.projections:TSL", "PCA moved to match densities", "n^2", "Si et al., 2010"),
    "1nn": _baseline("The papers' baseline: nearest source row, after scaling", "source", "1nn", "auto", "subspace"),
    "fda": _fuzzy(
        "fuzzy:FDA",
        "The target has classes that the source lacks",
        "n d C",
        "Liu and Wang",
        takes={"unknown"},
        paper={"prior": "zero", "beta": float("inf")},
    ),
    "mmf": _few_shot(
        "fewshot.similarity:MMF",
        "A few labels a class; widths may differ",
        "n^2",
        "Shu et al., 2016",
        paper={"preprocess": "unit", "shared": False},
    ),
    "arct": _few_shot(
        "fewshot.similarity:ARCT", "A few labels a class; widths may differ", "n d", "Kulis et al., 2011"
    ),
    "symm": _few_shot(
        "fewshot.symmetric:Symm", "A few labels a class; one metric for both domains", "n d", "Saenko et al., 2010"
    ),
    "hfa": _few_shot("fewshot.augmented:HFA", "A few labels a class; widths may differ", "n d", "Duan et al., 2012"),
    "knn-ab": _baseline("Nearest source row", "source", "1nn"),
    "knn-bb": _baseline("Nearest source or labelled target row", "both", "1nn"),
    "knn-t": _baseline("Nearest labelled target row", "target", "1nn"),
    "svm-s": _baseline("Kernel SVM on the source", "source", "rbf-svm"),
    "svm-t": _baseline("Kernel SVM on the labelled target rows", "target", "rbf-svm"),
    "svm-st": _baseline("Kernel SVM on both; the few-shot baseline to beat", "both", "rbf-svm"),
    "two-stream": _deep(
        "deep.estimators:TwoStream",
        "An encoder for each domain, aligned in features and geometry",
        "n^2",
        "Han, Ma and Zhang",
        paper={"kernel": "plain", "noise": 0, "shortcut": 0},
    ),
    "dan": _deep("deep.estimators:DAN", "Matches kernel means of the features", "d C", "Long et al., 2015"),
    "wmmd": _deep("deep.estimators:WMMD", "DAN for a target with other class shares", "d C", "Yan et al., 2017"),
    "deep-coral": _deep(
        "deep.estimators:DeepCORAL", "Matches covariances of the features", "d C", "Sun and Saenko, 2016"
    ),
    "dann": _deep("deep.estimators:DANN", "One encoder fools a domain discriminator", "d C", "Ganin et al., 2016"),
    "cdan": _deep("deep.estimators:CDAN", "DANN that also aligns classes", "d C", "Long et al., 2018"),
    "adda": _deep("deep.estimators:ADDA", "A target encoder fools a domain discriminator", "d C", "Tzeng et al., 2017"),
    "hand": _deep("deep.estimators:HAND", "ADDA that also aligns reconstructions", "d C", "Shao et al., 2018"),
    "mcd": _deep("deep.estimators:MCD", "Moves the target to where two classifiers agree", "d C", "Saito et al., 2018"),
    "swd": _deep("deep.estimators:SWD", "MCD with a sliced Wasserstein distance", "d C", "Lee et al., 2019"),
    "dsne": _deep(
        "deep.estimators:DSNE", "A few labels a class, and a network", "d C", "Xu et al., 2019", labels="required"
    ),
    "mcc": _deep("deep.estimators:MCC", "Makes target classes less confusable", "d C", "Jin et al., 2020"),
    "shot": _deep(
        "deep.estimators:SHOT",
        "The target holds every class; works with no source data",
        "d C",
        "Liang et al., 2020",
        takes={"network", "saved"},
    ),
    "deep-source-only": _deep(
        "deep.estimators:DeepSourceOnly", "The deep methods' network with no adaptation", "d C", labels="no"
    ),
}


def registered_name(class_name: str, params: dict[str, Any]) -> str | None:
    """Of the class's rows whose fixed values these parameters have, the one that fixes most."""
    names = [n for n, row in METHODS.items() if row.class_name == class_name and row.fixed.items() <= params.items()]
    return max(names, key=lambda name: len(METHODS[name].fixed), default=None)
