"""The default method."""

from acclimate.methods.auto.estimator import AutoAdapt as AutoAdapt
