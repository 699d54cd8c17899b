"""LIBLINEAR's regressions. From this folder: tubefit conformance --solver liblinear_svr:solve"""

from liblinear.liblinearutil import train

from tubefit import conformance

# -s 13 has the absolute loss. -s 11 has the squared one, and -R frees its bias from the norm.
OPTIONS = {"elr": "-s 13", "ridge": "-s 11", "epsilon-lssvr": "-s 11 -B 1 -R"}


def solve(problem, tol=None):
    H = problem.gram.features
    if problem.name not in OPTIONS or H is None or (problem.sample_weight != 1).any():
        raise conformance.Unsupported(f"only {', '.join(OPTIONS)}, on features, without weights")
    # LIBLINEAR's squared loss has no factor 1/2.
    C = problem.C / 2 if problem.squared_loss else problem.C
    options = f"{OPTIONS[problem.name]} -c {C!r} -p {problem.epsilon!r} -q"
    rows = [dict(enumerate(h, 1)) for h in H.tolist()]
    model = train(problem.y.tolist(), rows, options + (f" -e {tol!r}" if tol else ""))
    w, intercept = model.get_decfun()
    # Columns of zeros at the end are left out of the model.
    return {"w": w + [0.0] * (H.shape[1] - len(w)), "intercept": intercept}
