/* A small SMO solver, with a row cache and shrinking, that speaks the plain-text protocol:
 *
 *     cc -O2 example_solver.c -o example_solver -lm
 *     tubefit conformance --command ./example_solver --protocol text
 *
 * It solves the four models that have an intercept, and declines the others. Their dual is
 *
 *     min 1/2 u'Qu - y'u + epsilon sum(z)   subject to   sum(u) = 0  and  0 <= z <= cap,
 *
 * with u[i] = z[i] - z[n + i]: row i has one variable for above the tube, and one for below.
 * Under absolute loss Q = K and cap = cost; under squared loss Q = K + diag(1 / cost), with no cap.
 * nu-svr has no epsilon term, and holds the sum of each side at nu sum(cost) / 2.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CACHE_ROWS 100
#define SHRINK_EVERY 100 /* steps */
#define MOST_STEPS 20000000L
#define LEAST_CURVATURE 1e-12 /* for pairs of equal rows, along which the dual is flat */

static int n, squared;
static double epsilon, nu, *y, *cost, *K; /* the problem */
static double tolerance, *z, *cap, *diagonal;
static double *u, *carry;    /* u has its own sum: in nu-svr, z[i] and z[n + i] may dwarf it */
static double *residual;     /* y - Qu; out of date for the rows that are shrunk */
static int *order, n_active; /* the rows, with those that are not shrunk first */

/* Loops over both variables t of each row that is not shrunk. */
#define EACH_ACTIVE(t) for (int a = 0; a < n_active; a++) for (int t = order[a]; t < 2 * n; t += n)

static void *zeros(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) exit(2);
    return memory;
}

static double *doubles(size_t count) { return zeros(count, sizeof(double)); }
static int row_of(int t) { return t < n ? t : t - n; }
static int sign_of(int t) { return t < n ? 1 : -1; }
static double ridge_of(int i) { return squared && cost[i] > 0 ? 1 / cost[i] : 0; }

/* ---- Rows of Q. A real solver would compute them, so the most recently used are kept. ---- */

typedef double Entry;
static struct { int row; long last_used; Entry *entries; } cache[CACHE_ROWS];
static int *slot_of; /* each row's place in the cache, or -1 */
static long requests;

static const Entry *q_row(int i) {
    if (slot_of[i] < 0) {
        int oldest = 0;
        for (int s = 1; s < CACHE_ROWS; s++)
            if (cache[s].last_used < cache[oldest].last_used) oldest = s;
        if (cache[oldest].entries) slot_of[cache[oldest].row] = -1;
        else cache[oldest].entries = zeros(n, sizeof(Entry));
        Entry *entries = cache[oldest].entries;
        for (int k = 0; k < n; k++) entries[k] = K[(size_t)i * n + k];
        entries[i] += ridge_of(i);
        cache[oldest].row = i;
        slot_of[i] = oldest;
    }
    cache[slot_of[i]].last_used = ++requests;
    return cache[slot_of[i]].entries;
}

/* ---- Optimality. ---- */

/* How far variable t lets its row's coefficient rise, and fall. */
static double room_up(int t) { return t < n ? cap[t] - z[t] : z[t]; }
static double room_down(int t) { return t < n ? z[t] : cap[t] - z[t]; }

/* The offset that puts t's row on t's edge of the tube. It is minus the gradient along u. */
static double level(int t) { return residual[row_of(t)] - sign_of(t) * epsilon; }

/* Variables trade only within a group, and share its offset: in nu-svr, one for each side. */
static int group_of(int t) { return nu > 0 && t >= n; }

/* A group is optimal when some offset is at least `low` and at most `high`. */
static struct { double low, high; int steepest; } bracket[2];

static void find_brackets(void) {
    for (int g = 0; g < 2; g++) bracket[g].low = -INFINITY, bracket[g].high = INFINITY;
    EACH_ACTIVE(t) {
        int g = group_of(t);
        if (room_up(t) > 0 && level(t) > bracket[g].low)
            bracket[g].low = level(t), bracket[g].steepest = t;
        if (room_down(t) > 0 && level(t) < bracket[g].high) bracket[g].high = level(t);
    }
}

static double violation(int g) { return bracket[g].low - bracket[g].high; }
static double offset(int g) { return (bracket[g].low + bracket[g].high) / 2; }

/* ---- One step: raise the coefficient of variable i, and lower that of j by as much. ---- */

static double curvature(int i, int j, const Entry *Qi) {
    double along = diagonal[row_of(i)] + diagonal[row_of(j)] - 2 * Qi[row_of(j)];
    return along > LEAST_CURVATURE ? along : LEAST_CURVATURE;
}

/* The partner that would lower the dual most, were there no bounds. */
static int partner_of(int i) {
    const Entry *Qi = q_row(row_of(i));
    int best = i;
    double most = 0;
    EACH_ACTIVE(j) {
        double slope = level(i) - level(j);
        if (group_of(j) != group_of(i) || room_down(j) <= 0 || slope <= tolerance) continue;
        double gain = slope * slope / curvature(i, j, Qi);
        if (gain > most) most = gain, best = j;
    }
    return best;
}

/* Kahan's summation keeps a million small steps from drifting away from the residuals. */
static void move(int t, double step) {
    int i = row_of(t);
    double before = u[i];
    z[t] += sign_of(t) * step;
    u[i] += carry[i] += step;
    carry[i] -= u[i] - before;
}

static void take_step(int i, int j) {
    const Entry *Qi = q_row(row_of(i)), *Qj = q_row(row_of(j));
    double step = (level(i) - level(j)) / curvature(i, j, Qi);
    step = fmin(step, room_up(i));
    step = fmin(step, room_down(j));
    move(i, step);
    move(j, -step);
    for (int a = 0; a < n_active; a++) residual[order[a]] -= step * (Qi[order[a]] - Qj[order[a]]);
}

/* ---- Shrinking: set aside the rows whose variables are both pressed against a bound. ---- */

static int is_pressed(int t) {
    return (room_down(t) <= 0 && level(t) < bracket[group_of(t)].high) ||
           (room_up(t) <= 0 && level(t) > bracket[group_of(t)].low);
}

static void shrink(void) {
    for (int a = n_active - 1; a >= 0; a--) {
        int i = order[a];
        if (is_pressed(i) && is_pressed(n + i)) {
            order[a] = order[--n_active];
            order[n_active] = i;
        }
    }
}

static void unshrink(void) {
    for (int a = n_active; a < n; a++) residual[order[a]] = y[order[a]];
    for (int i = 0; i < n; i++) {
        if (u[i] == 0) continue;
        const Entry *Qi = q_row(i);
        for (int a = n_active; a < n; a++) residual[order[a]] -= u[i] * Qi[order[a]];
    }
    n_active = n;
}

/* ---- The solver. ---- */

/* The duality gap goes with the cost times the violation or, under squared loss, its square. */
static double tolerance_for(double range) {
    double dearest = 0;
    for (int i = 0; i < n; i++) dearest = fmax(dearest, cost[i]);
    return range * (squared ? 1e-7 : fmin(1e-11, 1e-7 * range / dearest));
}

static void start(void) {
    z = doubles(2 * n), cap = doubles(2 * n);
    u = doubles(n), carry = doubles(n), residual = doubles(n), diagonal = doubles(n);
    order = zeros(n, sizeof(int)), slot_of = zeros(n, sizeof(int));
    double unspent = 0;
    for (int i = 0; i < n; i++) unspent += nu * cost[i] / 2;
    for (int i = 0; i < n; i++) {
        cap[i] = cap[n + i] = squared && cost[i] > 0 ? INFINITY : cost[i];
        z[i] = z[n + i] = fmin(cap[i], unspent);
        unspent -= z[i];
        diagonal[i] = K[(size_t)i * n + i] + ridge_of(i);
        residual[i] = y[i], order[i] = i, slot_of[i] = -1;
    }
    n_active = n;
}

static void solve(void) {
    for (long steps = 1; steps <= MOST_STEPS; steps++) {
        find_brackets();
        int worse = violation(1) > violation(0);
        if (violation(worse) <= tolerance) {
            if (n_active == n) return;
            unshrink();
        } else if (steps % SHRINK_EVERY == 0) {
            shrink();
        } else {
            take_step(bracket[worse].steepest, partner_of(bracket[worse].steepest));
        }
    }
    fprintf(stderr, "stopped at the limit of %ld steps\n", MOST_STEPS);
}

/* ---- The protocol. ---- */

static double *read_numbers(const char *name, size_t count) {
    char word[32];
    double *numbers = doubles(count);
    if (scanf("%31s", word) != 1 || strcmp(word, name) != 0) exit(2);
    for (size_t k = 0; k < count; k++)
        if (scanf("%31s", word) == 1) numbers[k] = strtod(word, NULL);
        else exit(2);
    return numbers;
}

int main(void) {
    char model[32];
    if (scanf("tubefit-problem 2 model %31s rows %d", model, &n) != 2) {
        fprintf(stderr, "this is not the plain-text form: run with --protocol text\n");
        return 2;
    }
    squared = !strcmp(model, "epsilon-lssvr") || !strcmp(model, "epsilon-wlssvr");
    if (!squared && strcmp(model, "epsilon-svr") && strcmp(model, "nu-svr")) {
        puts("unsupported only the models with an intercept are solved");
        return 0;
    }
    epsilon = *read_numbers("epsilon", 1);
    nu = *read_numbers("nu", 1);
    y = read_numbers("y", n);
    cost = read_numbers("cost", n);
    K = read_numbers("K", (size_t)n * n);

    /* The intercept absorbs an offset in the targets, which would otherwise cost digits. */
    double least = y[0], greatest = y[0];
    for (int i = 0; i < n; i++) least = fmin(least, y[i]), greatest = fmax(greatest, y[i]);
    for (int i = 0; i < n; i++) y[i] -= least;
    tolerance = tolerance_for(greatest - least);
    start();
    solve();

    /* In nu-svr, the two groups' offsets are the tube's upper and lower edge. */
    double intercept = nu > 0 ? (offset(0) + offset(1)) / 2 : offset(0);
    printf("coef");
    for (int i = 0; i < n; i++) printf(" %.17g", u[i]);
    printf("\nintercept %.17g\n", least + intercept);
    if (nu > 0) printf("epsilon %.17g\n", fmax((offset(0) - offset(1)) / 2, 0));
    return 0;
}
