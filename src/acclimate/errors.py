"""The errors that users can fix themselves."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the file or argument, what was found, and the fix.

    Examples
    --------
    >>> try:
    ...     acclimate.make_method("tca", size=3)
    ... except acclimate.InputError as error:
    ...     print(str(error).split(". ")[0])
    tca has no parameter 'size'
    """


class CollapseError(InputError):
    """Training failed in a way that shows without target labels.

    Examples
    --------
    >>> Xs, ys, Xt, _ = acclimate.make_shifted_blobs()
    >>> try:
    ...     acclimate.DAN(learning_rate=1e9).fit(*acclimate.stack(Xs, ys, Xt))
    ... except acclimate.CollapseError as error:
    ...     print(str(error).split(":")[0])
    Training collapsed
    """


class DriftError(Exception):
    """`predict` was told to fail on drift, and the items are unlike the model's target.

    Examples
    --------
    >>> Xs, ys, Xt, _ = acclimate.make_shifted_blobs()
    >>> try:
    ...     acclimate.predict(acclimate.adapt((Xs, ys), Xt).model, Xt + 2, fail_on_drift=True)
    ... except acclimate.DriftError as error:
    ...     print(str(error).split(":")[0])
    Drift
    """


def collapsed(sign: str) -> CollapseError:
    return CollapseError(
        f"Training collapsed: {sign}. Lower learning_rate, weight or gamma, raise steps, or use the method auto."
    )


def some(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, for a message."""
    names = [repr(str(value)) for value in values]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def cause(error: BaseException) -> str:
    """The first line of another library's error."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    choices = tuple(choices)
    if value not in choices:
        raise InputError(f"{name} is {value!r}; use one of {', '.join(map(str, choices))}.")


@contextmanager
def explained(action: str) -> Iterator[None]:
    """What the system refuses becomes one message. `action` follows the word "Cannot"."""
    try:
        yield
    except MemoryError as error:
        raise InputError(f"Cannot {action}: there is not enough memory. Give less at a time.") from error
    except OSError as error:
        where = f" ({error.filename})" * (str(error.filename or "") not in action)
        raise InputError(f"Cannot {action}: {error.strerror or cause(error)}{where}.") from error
