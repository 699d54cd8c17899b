"""What `fit` and `tune` do with an encoded table: defaults, fitting, searching and plots."""
