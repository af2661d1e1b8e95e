"""A quick refusal, before a method with quadratic cost starts on too many rows."""

from acclimate.errors import InputError
from acclimate.storage.limits import setting

_OPERATIONS_A_MINUTE = 3e12  # about what two laptop cores do


def check_budget(what: str, *, alternative: str, operations: float = 0, n_bytes: float = 0) -> None:
    needs = {
        "ACCLIMATE_MAX_GB": (n_bytes / 1e9, "GB of memory"),
        "ACCLIMATE_MAX_MINUTES": (operations / _OPERATIONS_A_MINUTE, "minutes on two cores"),
    }
    for variable, (amount, unit) in needs.items():
        if amount > (limit := setting(variable)):
            raise InputError(
                f"{what} would need about {amount:,.0f} {unit}, as its cost is quadratic in the number of rows; "
                f"the limit is {limit:g}. Use {alternative}, give fewer rows, or raise {variable}."
            )
