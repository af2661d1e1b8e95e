"""What each deep method supplies: its modules, and the stages that train them."""

from acclimate.methods.deep.plans import committee, one_encoder, shot, streams  # noqa: F401  (this registers them)
from acclimate.methods.deep.plans.base import PLANS as PLANS
