"""The text of a group model, such as ``~ group * visibility + age``.

formulaic only parses it. Its own model matrices would run parts of the text as Python.
"""

import re
from dataclasses import dataclass
from itertools import combinations

from nipype_decoding.core.errors import InputError, listing

MAX_FORMULA_LENGTH = 300
MAX_CROSSINGS = 6
_INTERCEPT_NAMES = ("1", "intercept", "mean")
_EXAMPLE = "as in '~ group + age' or '~ group * visibility'"

Term = tuple[str, ...]
"""The columns that a term multiplies. The intercept has none."""


@dataclass(frozen=True)
class Formula:
    """A model's terms, the intercept first."""

    terms: tuple[Term, ...]
    categorical: frozenset[str]
    """The columns written as ``C(name)``, whose numbers are labels."""

    @classmethod
    def parse(cls, text: str) -> Formula:
        """Read column names joined by ``+``, ``:`` and ``*``, and refuse anything else."""
        terms, categorical = _read_terms(text)
        if () not in terms:
            raise InputError(f"The formula '{text}' removes the intercept, which the tests need.")
        # An interaction is only interpretable beside all the terms that it is made of.
        known = set(map(frozenset, terms))
        for term in filter(None, terms):
            if not known.issuperset(map(frozenset, combinations(term, len(term) - 1))):
                raise InputError(
                    f"The formula '{text}' has the interaction {':'.join(term)} without all of "
                    f"its parts. Write {' * '.join(term)}."
                )
        return cls(tuple(terms), frozenset(categorical))

    @property
    def columns(self) -> list[str]:
        """Every column that the formula names, once."""
        return list(dict.fromkeys(name for term in self.terms for name in term))

    def find(self, text: str | None) -> Term:
        """The term that `text` names. It may be left out where there is no choice."""
        names = listing(":".join(term) or "intercept" for term in self.terms)
        if text is None:
            if len(self.terms) > 2:
                raise InputError(f"Say which term of the formula to test: one of {names}.")
            return self.terms[-1]
        if (text,) in self.terms:
            return (text,)
        if text.strip().lower() in _INTERCEPT_NAMES:
            return ()
        wanted = list(filter(None, _read_terms(text)[0]))
        for term in self.terms:
            if len(wanted) == 1 and set(term) == set(wanted[0]):
                return term
        raise InputError(f"The formula has no term '{text}'. It has {names}.")


def _read_terms(text: str) -> tuple[list[Term], set[str]]:
    import formulaic  # Slow to import.

    # Each crossing can double the number of terms, and a power can do far worse.
    n_crossings = text.count("*") + text.count(":(")
    if len(text) > MAX_FORMULA_LENGTH or n_crossings > MAX_CROSSINGS or re.search(r"\*\*|\^", text):
        raise InputError(
            f"A formula takes at most {MAX_FORMULA_LENGTH} characters and {MAX_CROSSINGS} "
            "crossings (*), and no powers. For a square, add a column to the table."
        )
    try:
        parsed = formulaic.Formula(text)
    except formulaic.errors.FormulaicError, SyntaxError, ValueError, KeyError:
        raise InputError(
            f"'{text}' cannot be read as a formula. Join column names, {_EXAMPLE}."
        ) from None
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise InputError(f"The formula '{text}' takes no left side and no '|', {_EXAMPLE}.")
    terms: list[Term] = []
    categorical = set()
    for term in parsed:
        names = []
        for factor in term.factors:
            # C(name), or C(`a name`).
            as_labels = re.fullmatch(r"C\((?:([\w.]+)|`([^`]+)`)\)", factor.expr)
            if factor.eval_method.value == "lookup":
                names.append(factor.expr)
            elif as_labels:
                names.append(as_labels[1] or as_labels[2])
                categorical.add(names[-1])
            elif factor.expr != "1":
                raise InputError(
                    f"'{factor.expr}' is no column name. A formula computes nothing: add a column "
                    "to the table. C(name) marks numbers as labels, and `a name` may hold spaces."
                )
        terms.append(tuple(dict.fromkeys(names)))
    return list(dict.fromkeys(terms)), categorical
