"""What each parameter of the estimators may be."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from blockggm.errors import InputError


class Constraint(NamedTuple):
    accepts: Callable[[Any], bool]
    wording: str

    def or_else(self, special: str | None) -> "Constraint":
        return Constraint(
            lambda value: (
                (isinstance(value, type(special)) and value == special) or self.accepts(value)
            ),
            f"{self.wording}, or {special!r}",
        )


def one_of(*options: str) -> Constraint:
    return Constraint(
        lambda value: isinstance(value, str) and value in options, f"one of {options}"
    )


def _number(wording: str, within: Callable[[Any], bool], kind: type = Real) -> Constraint:
    return Constraint(
        lambda value: isinstance(value, kind) and not isinstance(value, bool) and within(value),
        wording,
    )


def _count(least: int) -> Constraint:
    return _number(f"a whole number of at least {least}", lambda value: value >= least, Integral)


def _is_band(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return is_pair and all(isinstance(own, Real) for own in value) and 0 <= value[0] < value[1]


_FLAG = Constraint(lambda value: isinstance(value, bool | np.bool_), "True or False")
_POSITIVE = _number("a positive number", lambda value: 0 < value < np.inf)
_NOT_NEGATIVE = _number("a number of at least 0", lambda value: 0 <= value < np.inf)
_SHARE = _number("a number from 0 to 1", lambda value: 0 <= value <= 1)

CONSTRAINTS = {
    "alpha": _NOT_NEGATIVE.or_else("auto"),
    "alpha_coupling": _NOT_NEGATIVE.or_else("auto"),
    "coupling": one_of("group", "fused", "fused_entries"),
    "n_edges": _count(0).or_else(None),
    "max_edges": _count(0).or_else(None),
    "standardize": _FLAG,
    "band": Constraint(_is_band, "two frequencies in hertz, the lower first").or_else(None),
    "nonparanormal": _FLAG.or_else("auto"),
    "measurement": one_of("auto", "continuous", "ordinal", "counts"),
    "repair": _FLAG,
    "n_factors": _count(0).or_else("auto"),
    "tol": _POSITIVE,
    "n_resamples": _count(0).or_else("auto"),
    "n_jobs": _number("a whole number other than 0", bool, Integral).or_else(None),
    "penalize_diagonal": _FLAG,
    "n_blocks": _count(1).or_else("auto"),
    "overlap": _NOT_NEGATIVE.or_else("auto"),
    "strength": _SHARE.or_else("auto"),
    "budget": _POSITIVE.or_else("auto"),
    "hard": _FLAG,
    "shrinkage": _SHARE.or_else("auto"),
    "threshold": _NOT_NEGATIVE,
    "level": _number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    "fdr": _number("a number between 0 and 1, such as 0.1", lambda value: 0 < value < 1),
    "n_permutations": _count(0).or_else("auto"),
    "n_components": _count(1).or_else("auto"),
    "n_basis": _count(2).or_else("auto"),
    "basis": one_of("bspline", "fourier"),
}


def check_parameters(
    values: Mapping[str, Any], constraints: Mapping[str, Constraint] = CONSTRAINTS
) -> None:
    for name, value in values.items():
        if name in constraints and not constraints[name].accepts(value):
            raise InputError(f"`{name}` is {value!r}. It must be {constraints[name].wording}.")
    if values.get("n_edges") is not None and values["alpha"] != "auto":
        raise InputError(
            "Both `alpha` and `n_edges` are set, and each fixes the other. Set only one."
        )
