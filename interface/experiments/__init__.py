"""The two papers' experiments, rerun with certified solutions by `tubefit reproduce`."""
