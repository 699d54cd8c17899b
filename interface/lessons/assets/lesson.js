"use strict";
// Only drawing happens here: every number comes from the solvers, in #scenes.
const byId = (id) => document.getElementById(id);
const { grid, marks, sweep, steps, outliers } = JSON.parse(byId("scenes").textContent);

// Matplotlib's markers, as paths around the origin.
const SHAPES = {
  o: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
  D: "M0 -6L6 0L0 6L-6 0Z",
  s: "M-4 -4H4V4H-4Z",
  "^": "M0 -6L5 4H-5Z",
  v: "M0 6L5 -4H-5Z",
};

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const addMark = (parent, { marker, colour }, transform = "") =>
  add(parent, "path", { d: SHAPES[marker], fill: colour, transform, class: "mark" });

function padded(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return [low - (high - low) / 12, high + (high - low) / 12];
}

function ticks([low, high], least) {
  const rough = Math.max((high - low) / 6, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(low / gap);
  const length = Math.floor(high / gap + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => Number(((first + i) * gap).toPrecision(6)));
}

// Clears an <svg>, draws its axes at its present size, and returns ways to draw in data units.
function chart(id, xName, xRange, yName, yRange, { wholeX = false, yText = String } = {}) {
  const svg = byId(id);
  const { width, height } = svg.getBoundingClientRect();
  const scale = ([low, high], from, to) => (v) => from + ((v - low) / (high - low)) * (to - from);
  const [X, Y] = [scale(xRange, 44, width - 12), scale(yRange, height - 38, 24)];
  const path = (xs, ys) => xs.map((x, i) => `${X(x)},${Y(ys[i])}`).join(" ");
  const pen = {
    line: (xs, ys, style = "") => add(svg, "polyline", { points: path(xs, ys), class: `line ${style}` }),
    area: (xs, ys) => add(svg, "polygon", { points: path(xs, ys), class: "tube" }),
    mark: (x, y, kind) => addMark(svg, marks[kind], `translate(${X(x)} ${Y(y)})`),
    ring: (x, y, r = 10) => add(svg, "circle", { cx: X(x), cy: Y(y), r, class: "ring" }),
    text: (x, y, text, style = "", dx = 0, dy = 0) =>
      add(svg, "text", { x: X(x) + dx, y: Y(y) + dy, class: style }, text),
  };
  svg.replaceChildren();
  for (const y of ticks(yRange, 0)) {
    pen.line(xRange, [y, y], "grid");
    pen.text(xRange[0], y, yText(y), "end", -6);
  }
  for (const x of ticks(xRange, Number(wholeX))) pen.text(x, yRange[0], x, "", 0, 13);
  pen.text((xRange[0] + xRange[1]) / 2, yRange[0], xName, "", 0, 30);
  pen.text(xRange[0], yRange[1], yName, "start", 0, -15);
  return pen;
}

function drawFit(id, { x, y }, { curve, epsilon, cases }, yRange) {
  const pen = chart(id, "input", padded(x), "target", yRange);
  const edge = (side) => curve.map((f) => f + side * epsilon);
  pen.area([...grid, ...[...grid].reverse()], [...edge(1), ...edge(-1).reverse()]);
  pen.line(grid, curve);
  cases.forEach((kind, row) => pen.mark(x[row], y[row], kind));
  return pen;
}

const tubeEdges = (frames) =>
  frames.flatMap(({ curve, epsilon }) => [Math.min(...curve) - epsilon, Math.max(...curve) + epsilon]);

function drawSweep(position) {
  const { frames, nu } = sweep;
  const [frame, rows, name] = [frames[position], sweep.x.length, nu ? "ν" : "ε"];
  drawFit("sweep-fit", sweep, frame, padded([...sweep.y, ...tubeEdges(frames)]));

  const values = frames.map(({ value }) => value);
  const last = values.at(-1);
  const pen = chart("sweep-counts", name, [0, last], "rows", [0, rows]);
  if (nu) pen.line([0, 1], [0, rows], "dashed");
  [["support", "support vectors"], ["outside", "outside the tube"]].forEach(([key, label], i) => {
    pen.line(values, frames.map((each) => each[key]), key);
    pen.ring(frame.value, frame[key], 4);
    pen.text(nu ? 0 : last, rows, label, `${key} ${nu ? "start" : "end"}`, nu ? 6 : -6, 12 + 16 * i);
  });
  if (nu) pen.text(0, rows, "N ν (dashed)", "start", 6, 44);

  const budget = `N ν = ${(rows * frame.value).toFixed(1)}`;
  const counts = `${frame.support} support vectors`;
  byId("sweep-text").value = !nu
    ? `ε = ${frame.value.toFixed(2)}: ${counts} among ${rows} rows, ${frame.outside} outside the tube.`
    : `ν = ${frame.value.toFixed(2)} gives ε = ${frame.epsilon.toFixed(3)}: ${frame.outside} outside ≤ ${budget}` +
      (frame.epsilon > 1e-9 ? ` ≤ ${counts}.` : `. The tube has closed, with ${counts}.`);
}

function drawStep(position) {
  const method = byId("steps-method").value;
  const trace = steps[method];
  const step = trace[position];
  const changed = new Set([...step.entering, ...step.leaving]);
  const rows = steps.x.map((_, row) => row);

  const fit = drawFit("steps-fit", steps, step, padded([...steps.y, ...tubeEdges(trace)]));
  for (const row of rows) fit.text(steps.x[row], steps.y[row], row, "", 0, -18);
  for (const row of changed) fit.ring(steps.x[row], steps.y[row]);

  const reach = steps.bound ?? Math.max(...trace.flatMap(({ coef }) => coef.map(Math.abs)));
  const across = padded(rows);
  const bars = chart("steps-coef", "row", across, "coefficient u", padded([-reach, reach]), { wholeX: true });
  if (steps.bound) for (const side of [-reach, reach]) bars.line(across, [side, side], "dashed");
  for (const row of rows) {
    bars.line([row, row], [0, step.coef[row]]);
    bars.mark(row, step.coef[row], step.cases[row]);
  }
  for (const row of changed) bars.ring(row, step.coef[row]);

  const logs = trace.map(({ gap }) => Math.log10(Math.max(gap, 1e-16)));
  const range = [Math.floor(Math.min(...logs)), 1];
  const gaps = chart("steps-gap", "step", [0, trace.length - 1], "relative gap", range, {
    wholeX: true,
    yText: (power) => (power ? `1e${power}` : "1"),
  });
  gaps.line([...logs.keys()], logs, "dashed");
  gaps.line([...logs.keys()].slice(0, position + 1), logs, "support");
  gaps.ring(position, logs[position], 4);

  const list = (label, some) => (some.length ? `${label}: row ${some.join(" and row ")}. ` : "");
  byId("steps-text").value =
    `Step ${position} of ${trace.length - 1}. ` +
    (step.method === method ? "" : "No row can move alone yet, so this is a step of SMO. ") +
    list(step.method === "smo" ? "Chosen" : "Enters the free set", step.entering) +
    list("Fixed at a bound", step.leaving) +
    `\n${step.reason}\n${Math.max(step.lower, 0).toPrecision(6)} ≤ optimum ≤ ${step.upper.toPrecision(6)}, ` +
    `a relative gap of ${step.gap.toExponential(1)}.`;
  byId("steps-back").disabled = position === 0;
  byId("steps-next").disabled = position === trace.length - 1;
}

function drawOutliers(position) {
  const { x, rows, frames } = outliers;
  const frame = frames[position];
  const fit = drawFit("outliers-fit", { x, y: frame.y }, frame, padded(frames.flatMap(({ y }) => y)));
  fit.line(grid, frame.plain, "dashed");
  const bars = chart("outliers-weights", "input", padded(x), "weight v", padded([0, 1]));
  frame.weights.forEach((weight, row) => {
    bars.line([x[row], x[row]], [0, weight], "grid");
    bars.mark(x[row], weight, frame.cases[row]);
  });
  for (const row of rows) {
    fit.ring(x[row], frame.y[row]);
    bars.ring(x[row], frame.weights[row]);
  }
  const weights = rows.map((row) => frame.weights[row]).join(", ");
  byId("outliers-text").value = `Pushed by ${frame.distance.toFixed(2)}, the three rows weigh ${weights}.`;
}

// Ties a slider to a drawing. Returns a function that moves it, among `count()` positions.
function control(id, count, draw, start) {
  const slider = byId(id);
  const move = (position) => {
    slider.max = count() - 1;
    slider.value = position;
    draw(slider.valueAsNumber);
  };
  slider.addEventListener("input", () => move(slider.valueAsNumber));
  window.addEventListener("resize", () => move(slider.valueAsNumber));
  move(start);
  return move;
}

control("sweep-slider", () => sweep.frames.length, drawSweep, 14);
const goTo = control("steps-slider", () => steps[byId("steps-method").value].length, drawStep, 0);
byId("steps-method").addEventListener("change", () => goTo(0));
byId("steps-back").addEventListener("click", () => goTo(byId("steps-slider").valueAsNumber - 1));
byId("steps-next").addEventListener("click", () => goTo(byId("steps-slider").valueAsNumber + 1));
if (outliers) control("outliers-slider", () => outliers.frames.length, drawOutliers, 20);

for (const legend of document.querySelectorAll(".legend")) {
  for (const mark of marks) {
    const entry = legend.appendChild(document.createElement("span"));
    addMark(add(entry, "svg", { viewBox: "-7 -7 14 14" }), mark);
    entry.append(` ${mark.label}`);
  }
}
