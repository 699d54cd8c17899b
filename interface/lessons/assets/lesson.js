"use strict";
// Only drawing happens here: every number comes from the solvers, in #scenes.
const { grid, marks, sweep, replays, outliers } = JSON.parse(byId("scenes").textContent);

function drawFit(svg, { x, y }, { curve, epsilon, cases }, yRange) {
  const pen = chart(svg, "input", padded(x), "target", yRange);
  const edge = (side) => curve.map((f) => f + side * epsilon);
  pen.area([...grid, ...[...grid].reverse()], [...edge(1), ...edge(-1).reverse()]);
  pen.line(grid, curve);
  cases.forEach((kind, row) => pen.mark(x[row], y[row], marks[kind]));
  return pen;
}

const tubeEdges = (frames) =>
  frames.flatMap(({ curve, epsilon }) => [Math.min(...curve) - epsilon, Math.max(...curve) + epsilon]);

function drawSweep(position) {
  const { frames, nu } = sweep;
  const [frame, rows, name] = [frames[position], sweep.x.length, nu ? "ν" : "ε"];
  drawFit(byId("sweep-fit"), sweep, frame, padded([...sweep.y, ...tubeEdges(frames)]));

  const values = frames.map(({ value }) => value);
  const last = values.at(-1);
  const pen = chart(byId("sweep-counts"), name, [0, last], "rows", [0, rows]);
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

function drawState(svg, replay, state, ringed, measured = {}) {
  const { x, y, steps } = replay;
  const pen = drawFit(svg, replay, state, padded([...y, ...tubeEdges(steps)]));
  if (state.intercept !== null) {
    pen.line(padded(x), [state.intercept, state.intercept], "dashed intercept");
    pen.text(padded(x)[1], state.intercept, "b", "start", 3);
  }
  for (const [row, height] of Object.entries(measured)) {
    pen.line([x[row], x[row]], [y[row], y[row] - height], "stem");
  }
  x.forEach((input, row) => {
    const above = y[row] >= state.curve[grid.indexOf(input)];
    pen.text(input, y[row], row, "", 0, above ? -18 : 18);
  });
  for (const row of ringed) pen.ring(x[row], y[row]);
}

function drawCoefficients(svg, { x, bound, steps }, before, step) {
  const rows = [...x.keys()];
  const sizes = [...steps.flatMap(({ coef }) => coef), ...Object.values(step.goal)].map(Math.abs);
  const [across, reach] = [padded(rows), Math.max(bound ?? 0, ...sizes)];
  const pen = chart(svg, "row", across, "coefficient u", padded([-reach, reach]), { wholeX: true });
  if (bound) for (const side of [-bound, bound]) pen.line(across, [side, side], "dashed");
  for (const row of rows) {
    pen.line([row, row], [0, step.coef[row]]);
    pen.mark(row, step.coef[row], marks[step.cases[row]]);
  }
  for (const [row, goal] of Object.entries(step.goal)) {
    pen.sign(row, before.coef[row], "dash");
    pen.sign(row, goal, "cross");
  }
}

function drawGaps(svg, { steps }, position) {
  const logs = steps.map(({ gap }) => Math.log10(Math.max(gap, 1e-16)));
  const range = [Math.floor(Math.min(...logs)), 1];
  const pen = chart(svg, "step", [0, steps.length - 1], "relative gap (P + D) / P", range, {
    wholeX: true,
    yText: (power) => (power ? `1e${power}` : "1"),
  });
  pen.line([...logs.keys()], logs, "dashed");
  pen.line([...logs.keys()].slice(0, position + 1), logs, "support");
  pen.ring(position, logs[position], 4);
}

function drawStep(name, position) {
  const replay = replays[name];
  const [before, step] = [replay.steps[position - 1], replay.steps[position]];
  replay.steps.forEach((_, each) => (byId(`${name}-${each}`).hidden = each !== position));
  const find = (selector) => byId(`${name}-${position}`).querySelector(selector);
  if (before) drawState(find(".before svg"), replay, before, step.ringed, step.measured);
  drawState(find(".after svg"), replay, step, step.ringed);
  drawCoefficients(find(".coef"), replay, before, step);
  drawGaps(find(".gap"), replay, position);
  byId(`${name}-back`).disabled = position === 0;
  byId(`${name}-next`).disabled = position === replay.steps.length - 1;
}

function drawOutliers(position) {
  const { x, rows, frames } = outliers;
  const frame = frames[position];
  const fit = drawFit(byId("outliers-fit"), { x, y: frame.y }, frame, padded(frames.flatMap(({ y }) => y)));
  fit.line(grid, frame.plain, "dashed");
  const bars = chart(byId("outliers-weights"), "input", padded(x), "weight v", padded([0, 1]));
  frame.weights.forEach((weight, row) => {
    bars.line([x[row], x[row]], [0, weight], "grid");
    bars.mark(x[row], weight, marks[frame.cases[row]]);
  });
  for (const row of rows) {
    fit.ring(x[row], frame.y[row]);
    bars.ring(x[row], frame.weights[row]);
  }
  const weights = rows.map((row) => frame.weights[row]).join(", ");
  byId("outliers-text").value = `Pushed by ${frame.distance.toFixed(2)}, the three rows weigh ${weights}.`;
}

// Ties a slider to a drawing. Returns a function that moves it.
function control(name, count, draw, start) {
  const slider = byId(`${name}-slider`);
  const move = (position) => {
    slider.value = position;
    draw(slider.valueAsNumber);
  };
  slider.max = count - 1;
  slider.addEventListener("input", () => move(slider.valueAsNumber));
  addEventListener("resize", () => move(slider.valueAsNumber));
  move(start);
  return move;
}

// A replay's step is in the address, as #smo-3, so that it can be linked to.
function controlReplay(name) {
  const slider = byId(`${name}-slider`);
  const move = control(name, replays[name].steps.length, (position) => drawStep(name, position), 0);
  const goTo = (position) => {
    move(position);
    history.replaceState(null, "", `#${name}-${slider.value}`);
  };
  slider.addEventListener("change", () => goTo(slider.valueAsNumber));
  byId(`${name}-back`).addEventListener("click", () => goTo(slider.valueAsNumber - 1));
  byId(`${name}-next`).addEventListener("click", () => goTo(slider.valueAsNumber + 1));
  return () => {
    const position = location.hash.match(`^#${name}-(\\d+)$`)?.[1];
    if (position) move(position);
  };
}

control("sweep", sweep.frames.length, drawSweep, 14);
if (outliers) control("outliers", outliers.frames.length, drawOutliers, 20);
const followers = Object.keys(replays).map(controlReplay);

function followAddress() {
  for (const follow of followers) follow();
  // The browser cannot scroll to a step while it is hidden.
  byId(location.hash.slice(1))?.scrollIntoView();
}
addEventListener("hashchange", followAddress);
if (location.hash) followAddress();

for (const legend of document.querySelectorAll(".legend")) {
  for (const mark of marks) {
    const entry = legend.appendChild(document.createElement("span"));
    addMark(add(entry, "svg", { viewBox: "-7 -7 14 14" }), mark);
    entry.append(` ${mark.label}`);
  }
}
