"""Lining up one domain's feature columns with another's."""

from dataclasses import replace

from acclimate.data.domain import Domain, make_domain
from acclimate.errors import InputError, some


def as_wide_as(domain: Domain, width: int) -> Domain:
    """A MATLAB matrix with no labels has its samples in columns if only that gives it the expected width."""
    X = domain.features
    if X is None or not domain.may_be_in_columns or not len(X) == width != X.shape[1]:
        return domain
    turned = make_domain(domain.name, X.T)
    turned.notes.append(f"{domain.name} was read with its samples in columns, as that gives it {width} features.")
    return turned


def in_column_order(domain: Domain, names: list[str] | None, owner: str) -> Domain:
    """Named feature columns are matched by name, not by position."""
    if domain.features is None or not names or not domain.feature_names:
        return domain
    position = {name.casefold(): i for i, name in enumerate(domain.feature_names)}
    wanted = [name.casefold() for name in names]
    if domain.feature_names == names:
        return domain
    if sorted(position) != sorted(wanted):
        raise InputError(
            f"{domain.name} has {len(position)} feature columns and {owner} has {len(names)}; they differ in "
            f"{some(sorted(position.keys() ^ set(wanted)))}. Give both the same columns."
        )
    return replace(domain, features=domain.features[:, [position[name] for name in wanted]], feature_names=names)
