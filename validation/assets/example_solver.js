// A small SMO solver that speaks the conformance protocol:
//     tubefit conformance --command 'node example_solver.js'
// It solves epsilon-svr, epsilon-lssvr and epsilon-wlssvr, and declines the other models.
"use strict";

const dot = (a, b) => a.reduce((sum, x, k) => sum + x * b[k], 0);

const ACTIVATIONS = {
  sigmoid: (z) => 1 / (1 + Math.exp(-z)),
  sin: Math.sin,
  hardlim: (z) => (z >= 0 ? 1 : 0),
  exp: (z) => Math.exp(-z),
};

function kernelMatrix({ name, gamma, coef0, degree, activation, weights, biases }, X) {
  if (name === "precomputed") return X;
  const hidden = (x) =>
    biases.map((q, j) => ACTIVATIONS[activation](q + dot(x, weights.map((row) => row[j]))));
  const rows = name === "elm" ? X.map(hidden) : X;
  const entry = {
    elm: dot,
    linear: dot,
    polynomial: (a, b) => (gamma * dot(a, b) + coef0) ** degree,
    gaussian: (a, b) => Math.exp(-gamma * a.reduce((sum, x, k) => sum + (x - b[k]) ** 2, 0)),
  }[name];
  return rows.map((a) => rows.map((b) => entry(a, b)));
}

// min 1/2 u'Qu - y'u + epsilon |u|_1  subject to  sum u = 0 and |u_i| <= cap_i
function solve({ model, kernel, X, y, C, epsilon, sample_weight, weights }) {
  if (!model.startsWith("epsilon-")) return { unsupported: "only the epsilon models are solved" };
  const squared = model !== "epsilon-svr";
  const cost = sample_weight.map((w, i) => C * w * (weights ? weights[i] : 1));
  const cap = cost.map((c) => (squared && c > 0 ? Infinity : c));
  const Q = kernelMatrix(kernel, X);
  if (squared) cost.forEach((c, i) => (Q[i][i] += c > 0 ? 1 / c : 0));

  const u = y.map(() => 0);
  const error = y.slice(); // y - Qu
  const tolerance = 1e-11 * (Math.max(...y) - Math.min(...y));
  for (let step = 0; ; step++) {
    // Raising u_i pays while the intercept is below `floor`; lowering u_j, while above `ceiling`.
    let [i, j, floor, ceiling] = [0, 0, -Infinity, Infinity];
    for (let k = 0; k < u.length; k++) {
      const low = error[k] + (u[k] < 0 ? epsilon : -epsilon);
      const high = error[k] + (u[k] > 0 ? -epsilon : epsilon);
      if (u[k] < cap[k] && low > floor) [i, floor] = [k, low];
      if (u[k] > -cap[k] && high < ceiling) [j, ceiling] = [k, high];
    }
    if (floor - ceiling <= tolerance || step === 5e6) {
      return { coef: u, intercept: (floor + ceiling) / 2 };
    }
    const move = Math.min(
      (floor - ceiling) / Math.max(Q[i][i] + Q[j][j] - 2 * Q[i][j], 0),
      u[i] < 0 ? -u[i] : cap[i] - u[i],
      u[j] > 0 ? u[j] : cap[j] + u[j],
    );
    u[i] += move;
    u[j] -= move;
    for (let k = 0; k < u.length; k++) error[k] -= move * (Q[i][k] - Q[j][k]);
  }
}

const request = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(solve(request.problem)));
