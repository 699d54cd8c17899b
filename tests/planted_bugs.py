"""Realistic bugs for the example C solver, each as one replacement in its text."""

from typing import NamedTuple


class Bug(NamedTuple):
    """`right`, which occurs once in the example, becomes `wrong`. `witness` is a case it fails.

    One that `hangs` there makes no progress, and gives its wrong answer only at the step limit.
    """

    right: str
    wrong: str
    witness: str
    hangs: bool = False


BUGS = {
    "cache: an evicted row keeps its slot": Bug(
        "if (cache[oldest].entries) slot_of[cache[oldest].row] = -1;",
        "if (cache[oldest].entries) {}",
        "epsilon-svr.medium-elm",
    ),
    "cache: a hit does not refresh the row, so its partner evicts it": Bug(
        "    }\n    cache[slot_of[i]].last_used = ++requests;",
        "        cache[oldest].last_used = ++requests;\n    }",
        "epsilon-wlssvr.medium-linear",
    ),
    "cache: rows are computed only for the columns in play": Bug(
        "for (int k = 0; k < n; k++) entries[k] = K[(size_t)i * n + k];",
        "for (int a = 0; a < n_active; a++) entries[order[a]] = K[(size_t)i * n + order[a]];",
        "nu-svr.inputs-1e2",
    ),
    "cache: a row's number is kept in a byte": Bug(
        "static struct { int row;",
        "static struct { unsigned char row;",
        "epsilon-svr.medium-elm",
        hangs=True,
    ),
    "cache: entries are single precision": Bug(
        "typedef double Entry;", "typedef float Entry;", "nu-svr.elm-exp"
    ),
    "shrinking: the gradient is not rebuilt": Bug(
        "            unshrink();", "            n_active = n;", "epsilon-svr.medium-300"
    ),
    "shrinking: shrunk rows are never checked again": Bug(
        "if (n_active == n) return;", "return;", "epsilon-svr.medium-300"
    ),
    "shrinking: the rebuild leaves out coefficients at their bound": Bug(
        "if (u[i] == 0) continue;",
        "if (u[i] == 0 || fabs(u[i]) == cap[i]) continue;",
        "epsilon-svr.medium-elm",
    ),
    "shrinking: a shrunk row is overwritten, not swapped": Bug(
        "            order[n_active] = i;\n", "", "epsilon-svr.elm-sin"
    ),
    "clipping: only the first variable is clipped": Bug(
        "    step = fmin(step, room_down(j));\n", "", "epsilon-svr.precomputed"
    ),
    "clipping: each variable is clipped alone, after the step": Bug(
        "    step = fmin(step, room_up(i));\n    step = fmin(step, room_down(j));\n"
        "    move(i, step);\n    move(j, -step);\n",
        "    double up = fmin(step, room_up(i)), down = fmin(step, room_down(j));\n"
        "    move(i, up);\n    move(j, -down);\n    step = fmin(up, down);\n",
        "epsilon-svr.precomputed",
    ),
    "clipping: every row has the first row's bound": Bug(
        "INFINITY : cost[i];", "INFINITY : cost[0];", "epsilon-svr.integer-weights"
    ),
    "clipping: a variable within 1e-8 of a bound counts as at it": Bug(
        "if (room_up(t) > 0 &&", "if (room_up(t) > 1e-8 &&", "epsilon-lssvr.target-1e-9"
    ),
    "curvature: a flat pair is given no step": Bug(
        "along : LEAST_CURVATURE;", "along : INFINITY;", "epsilon-svr.zero-kernel", hangs=True
    ),
    "curvature: the diagonal is taken to be 1": Bug(
        "diagonal[i] = K[(size_t)i * n + i] + ridge_of(i);",
        "diagonal[i] = 1 + ridge_of(i);",
        "epsilon-svr.polynomial",
        hangs=True,
    ),
    "curvature: squared loss adds 1 / (2 C) to the diagonal": Bug(
        "? 1 / cost[i] : 0;", "? 0.5 / cost[i] : 0;", "epsilon-lssvr.precomputed"
    ),
    "offset: LIBSVM's rho is returned as the intercept": Bug(
        "least + intercept);", "-(least + intercept));", "epsilon-lssvr.precomputed"
    ),
    "offset: it is the mean over free variables, or 0 with none": Bug(
        "static double offset(int g) { return (bracket[g].low + bracket[g].high) / 2; }",
        "static double offset(int g) { double sum = 0; int count = 0;"
        " for (int t = 0; t < 2 * n; t++)"
        " if (group_of(t) == g && z[t] > 0 && z[t] < cap[t]) sum += level(t), count++;"
        " return count ? sum / count : 0; }",
        "epsilon-svr.all-at-bounds",
    ),
    "offset: the tube's full width is returned as epsilon": Bug(
        "fmax((offset(0) - offset(1)) / 2, 0)",
        "fmax(offset(0) - offset(1), 0)",
        "nu-svr.precomputed",
    ),
    "signs: epsilon has the same sign on both sides": Bug(
        "- sign_of(t) * epsilon;", "- epsilon;", "epsilon-lssvr.precomputed"
    ),
    "signs: the coefficients are alpha - alpha*": Bug(
        'printf(" %.17g", u[i]);', 'printf(" %.17g", -u[i]);', "epsilon-lssvr.precomputed"
    ),
    "stopping: the tolerance ignores the targets' scale": Bug(
        "tolerance_for(greatest - least);", "1e-12;", "epsilon-svr.target-1e-9"
    ),
    "stopping: nu-svr tests only one side": Bug(
        "if (violation(worse) <= tolerance) {", "if (violation(0) <= tolerance) {", "nu-svr.elm-exp"
    ),
    "stopping: a silent limit of 100 steps for each row": Bug(
        "steps <= MOST_STEPS;", "steps <= 100L * n;", "nu-svr.elm-hardlim"
    ),
}
