"""The judge: bounds, KKT conditions, diagnosis, cross-checks, proofs and conformance."""
