"""The table of methods. The command line, the docs and the shared tests all read it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import acclimate
from acclimate.errors import InputError

if TYPE_CHECKING:
    from acclimate.methods.base import Method


@dataclass(frozen=True)
class MethodEntry:
    class_name: str  # as exported by the package
    family: str  # its page under docs/methods
    use: str
    cost: str  # time, for n rows of d features in C classes
    reference: str
    preset: dict[str, Any] = field(default_factory=dict)


METHODS = {
    "auto": MethodEntry("AutoAdapt", "auto", "The default; needs no settings", "n^2", "ours"),
    "source-only": MethodEntry("SourceOnly", "auto", "No adaptation: the baseline to beat", "n d C", ""),
    "tclr": MethodEntry(
        "TCLR", "collaborative", "Histogram features; target classes form tight groups", "n^2", "Tang et al., 2017"
    ),
    "tcnnr": MethodEntry("TCNNR", "collaborative", "TCLR with one neighbour", "n^2", "Tang et al., 2016"),
    "cnrc": MethodEntry("CNRC", "collaborative", "TCLR with no neighbours", "n^2", "Waqas et al., 2013"),
    "cr": MethodEntry("CR", "collaborative", "Plain collaborative coding", "n^2", "Zhang et al., 2011"),
    "lmllc": MethodEntry("LMLLC", "dictionary", "Local codes with a graph and matched means", "n^2", "Meng et al."),
    "lapllc": MethodEntry("LapLLC", "dictionary", "LMLLC without matched means", "n^2", "Min et al., 2016"),
    "llc": MethodEntry("LLC", "dictionary", "Local codes alone", "n^2", "Wang et al., 2010"),
    "tsc": MethodEntry(
        "TSC", "dictionary", "Sparse codes with a graph and matched means; good on pixels", "n^2", "Long et al., 2013"
    ),
    "graphsc": MethodEntry("GraphSC", "dictionary", "TSC without matched means", "n^2", "Zheng et al., 2011"),
    "sc": MethodEntry("SC", "dictionary", "Sparse codes alone", "n^2", "Lee et al., 2007"),
    "pca": MethodEntry("PCA", "subspace", "One subspace for both domains", "n d^2", ""),
    "tca": MethodEntry("TCA", "subspace", "The domains' means differ", "n d^2", "Pan et al., 2011"),
    "jda": MethodEntry("JDA", "subspace", "Each class moves in its own way", "n^2", "Long et al., 2013"),
    "bda": MethodEntry(
        "BDA", "subspace", "JDA with a weight between means and class means", "n^2", "Wang et al., 2017"
    ),
    "jgsa": MethodEntry(
        "JGSA",
        "subspace",
        "A map for each domain; the most accurate of its family on SURF",
        "n^2 + d^3",
        "Zhang et al., 2017",
    ),
    "gfk": MethodEntry("GFK", "subspace", "The domains lie in different subspaces", "n d^2", "Gong et al., 2012"),
    "sgf": MethodEntry("SGF", "subspace", "GFK's sampled forerunner", "n d^2", "Gopalan et al., 2011"),
    "sa": MethodEntry("SA", "subspace", "The quickest alignment of subspaces", "n d^2", "Fernando et al., 2013"),
    "coral": MethodEntry("CORAL", "subspace", "The domains' covariances differ", "n d^2", "Sun et al., 2016"),
    "tsl": MethodEntry("TSL", "subspace", "PCA moved to match densities", "n^2", "Si et al., 2010"),
    "1nn": MethodEntry(
        "Baseline",
        "subspace",
        "The papers' baseline: nearest source row, after scaling",
        "n^2",
        "",
        {"train_on": "source", "classifier": "1nn", "preprocess": "auto"},
    ),
    "fda": MethodEntry("FDA", "fuzzy", "The target has classes that the source lacks", "n d C", "Liu and Wang"),
    "mmf": MethodEntry("MMF", "few-shot", "A few labels a class; widths may differ", "n^2", "Shu et al., 2016"),
    "arct": MethodEntry("ARCT", "few-shot", "A few labels a class; widths may differ", "n d", "Kulis et al., 2011"),
    "symm": MethodEntry(
        "Symm", "few-shot", "A few labels a class; one metric for both domains", "n d", "Saenko et al., 2010"
    ),
    "hfa": MethodEntry("HFA", "few-shot", "A few labels a class; widths may differ", "n d", "Duan et al., 2012"),
    "knn-ab": MethodEntry(
        "Baseline",
        "few-shot",
        "Nearest source row",
        "n^2",
        "",
        {"train_on": "source", "classifier": "1nn", "preprocess": "unit"},
    ),
    "knn-bb": MethodEntry(
        "Baseline",
        "few-shot",
        "Nearest source or labelled target row",
        "n^2",
        "",
        {"train_on": "both", "classifier": "1nn", "preprocess": "unit"},
    ),
    "knn-t": MethodEntry(
        "Baseline",
        "few-shot",
        "Nearest labelled target row",
        "n^2",
        "",
        {"train_on": "target", "classifier": "1nn", "preprocess": "unit"},
    ),
    "svm-s": MethodEntry(
        "Baseline",
        "few-shot",
        "Kernel SVM on the source",
        "n^2",
        "",
        {"train_on": "source", "classifier": "rbf-svm", "preprocess": "unit"},
    ),
    "svm-t": MethodEntry(
        "Baseline",
        "few-shot",
        "Kernel SVM on the labelled target rows",
        "n^2",
        "",
        {"train_on": "target", "classifier": "rbf-svm", "preprocess": "unit"},
    ),
    "svm-st": MethodEntry(
        "Baseline",
        "few-shot",
        "Kernel SVM on both; the few-shot baseline to beat",
        "n^2",
        "",
        {"train_on": "both", "classifier": "rbf-svm", "preprocess": "unit"},
    ),
    "two-stream": MethodEntry(
        "TwoStream", "deep", "An encoder for each domain, aligned in features and geometry", "n^2", "Han, Ma and Zhang"
    ),
    "dan": MethodEntry("DAN", "deep", "Matches kernel means of the features", "d C", "Long et al., 2015"),
    "wmmd": MethodEntry("WMMD", "deep", "DAN for a target with other class shares", "d C", "Yan et al., 2017"),
    "deep-coral": MethodEntry(
        "DeepCORAL", "deep", "Matches covariances of the features", "d C", "Sun and Saenko, 2016"
    ),
    "dann": MethodEntry("DANN", "deep", "One encoder fools a domain discriminator", "d C", "Ganin et al., 2016"),
    "cdan": MethodEntry("CDAN", "deep", "DANN that also aligns classes", "d C", "Long et al., 2018"),
    "adda": MethodEntry("ADDA", "deep", "A target encoder fools a domain discriminator", "d C", "Tzeng et al., 2017"),
    "hand": MethodEntry("HAND", "deep", "ADDA that also aligns reconstructions", "d C", "Shao et al., 2018"),
    "mcd": MethodEntry("MCD", "deep", "Moves the target to where two classifiers agree", "d C", "Saito et al., 2018"),
    "swd": MethodEntry("SWD", "deep", "MCD with a sliced Wasserstein distance", "d C", "Lee et al., 2019"),
    "dsne": MethodEntry("DSNE", "deep", "A few labels a class, and a network", "d C", "Xu et al., 2019"),
    "mcc": MethodEntry("MCC", "deep", "Makes target classes less confusable", "d C", "Jin et al., 2020"),
    "shot": MethodEntry(
        "SHOT", "deep", "The target holds every class; works with no source data", "d C", "Liang et al., 2020"
    ),
    "deep-source-only": MethodEntry(
        "DeepSourceOnly", "deep", "The deep methods' network with no adaptation", "d C", ""
    ),
}


def make_method(name: str, **params: Any) -> "Method":
    """The estimator registered as `name`, with `params` in place of its defaults."""
    entry = METHODS.get(name.lower()) if isinstance(name, str) else None
    if entry is None:
        raise InputError(f"There is no method named {name!r}. Use one of {', '.join(METHODS)}.")
    return set_known_params(getattr(acclimate, entry.class_name)(**entry.preset), params)


def set_known_params(method: "Method", params: dict[str, Any]) -> "Method":
    known = method.get_params()
    for key in params:
        if key not in known:
            takes = ", ".join(method.get_params(deep=False))
            raise InputError(f"{method_name(method)} has no parameter {key!r}. It takes {takes}.")
    return method.set_params(**params)


def method_name(method: "Method") -> str:
    """The registered name whose class and preset fit this estimator best."""
    params = method.get_params(deep=False)
    names = [
        name
        for name, entry in METHODS.items()
        if entry.class_name == type(method).__name__ and entry.preset.items() <= params.items()
    ]
    return max(names, key=lambda name: len(METHODS[name].preset), default=type(method).__name__)
