"""Proved bounds on a problem's optimum. Proving needs python-flint; importing this does not."""

from tubefit.validation.proof.enclosure import Proof, is_provable, prove

__all__ = ["Proof", "is_provable", "prove"]
