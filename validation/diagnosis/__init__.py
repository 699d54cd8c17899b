"""Names the mistake behind a failed answer, where there is evidence for one.

`coefficients` and `predictions` decide, each for its kind of answer. They try the `suspects`, the
`neighbours` and other `kernels`, then look for signs of `stopping`, and else list the `oddities`.
"""
