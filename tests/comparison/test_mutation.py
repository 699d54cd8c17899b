"""The cross-check catches every mutant that changes the answer. The benchmark runs more of them."""

from collections import Counter

import pytest
from mutation import campaign, diabetes

from tubefit import problems
from tubefit.validation import comparison_rules

# The fields that state the problem. The others only set a scale or steer a solver.
FIELDS = "target", "cost", "squared", "bound", "ridge", "epsilon", "budget", "has_intercept"
STATEMENT = tuple(f"dual.{field} " for field in FIELDS)


@pytest.mark.parametrize(
    ("part", "model", "least_share"),
    [
        *(("declarations", model, 0.95) for model in problems.MODELS),
        ("shared-dual", "nu-svr", 0.3),
        ("shared-dual", "ridge", 0.3),
        ("certificate-fields", "nu-svr", 0.3),
    ],
)
def test_no_mutant_is_missed(part, model, least_share):
    fates = list(campaign(diabetes(model, rows=60), part))
    assert [name for name, fate in fates if fate == "missed"] == []
    assert [name for name, fate in fates if fate == "slowed" and name.startswith(STATEMENT)] == []
    assert Counter(fate for _, fate in fates)["caught"] >= least_share * len(fates) > 0


def test_a_check_without_substitution_misses_a_false_flatness(monkeypatch):
    monkeypatch.setattr(comparison_rules, "_substitutions", lambda *_: {})
    fates = campaign(diabetes("nu-svr", rows=20), "certificate-fields", only="flatness")
    assert {fate for _, fate in fates} == {"missed"}
