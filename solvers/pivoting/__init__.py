"""The active-set method, by principal pivoting on a tableau.

Problem: the shared dual (see `tubefit.solvers`), restricted to a working set.

Method: that of textbook.py, but system (22) is never solved afresh. It is kept with the free rows
eliminated, so a row joins or leaves them by one rank-one update. Each step moves the row that gains
the most. The point stays feasible, the objective never rises, and the end is exact. It is the
quickest way to finish from a face that is nearly right, however ill-conditioned that is.

Source: the nu-ELR paper's (19)-(22), with the symmetric sweep of Goodnight, "A tutorial on the
SWEEP operator", The American Statistician 33 (1979). steps.py has the pivots, tableau.py builds
their tableau, and rounds.py moves from one working set to the next.
"""

from tubefit.solvers.pivoting.rounds import expected_time, finish, is_near, suits, suits_alone

__all__ = ["expected_time", "finish", "is_near", "suits", "suits_alone"]
