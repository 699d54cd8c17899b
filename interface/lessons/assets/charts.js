"use strict";
// Charts in SVG, drawn in the units of the data.

// Matplotlib's markers and two more, as paths around the origin.
const SHAPES = {
  o: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
  D: "M0 -6L6 0L0 6L-6 0Z",
  s: "M-4 -4H4V4H-4Z",
  "^": "M0 -6L5 4H-5Z",
  v: "M0 6L5 -4H-5Z",
  dash: "M-8 0H8",
  cross: "M-5 -5L5 5M-5 5L5 -5",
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
function chart(svg, xName, xRange, yName, yRange, { wholeX = false, yText = String } = {}) {
  // In these units text is 12 high, so marks grow with the page's type. The viewBox also lets a
  // printer scale the chart to its paper.
  const zoom = parseFloat(getComputedStyle(svg).fontSize) / 16;
  const box = svg.getBoundingClientRect();
  const [width, height] = [box.width / zoom, box.height / zoom];
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const scale = ([low, high], from, to) => (v) => from + ((v - low) / (high - low)) * (to - from);
  const [X, Y] = [scale(xRange, 44, width - 12), scale(yRange, height - 38, 24)];
  const path = (xs, ys) => xs.map((x, i) => `${X(x)},${Y(ys[i])}`).join(" ");
  const at = (x, y) => `translate(${X(x)} ${Y(y)})`;
  const pen = {
    line: (xs, ys, style = "") => add(svg, "polyline", { points: path(xs, ys), class: `line ${style}` }),
    area: (xs, ys) => add(svg, "polygon", { points: path(xs, ys), class: "tube" }),
    mark: (x, y, kind) => addMark(svg, kind, at(x, y)),
    sign: (x, y, shape) => add(svg, "path", { d: SHAPES[shape], transform: at(x, y), class: `line ${shape}` }),
    ring: (x, y, r = 10) => add(svg, "circle", { cx: X(x), cy: Y(y), r, class: "ring" }),
    text: (x, y, text, style = "", dx = 0, dy = 0) =>
      add(svg, "text", { x: X(x) + dx, y: Y(y) + dy, class: style }, text),
  };
  svg.replaceChildren();
  for (const y of ticks(yRange, 0)) {
    pen.line(xRange, [y, y], "grid");
    pen.text(xRange[0], y, yText(y), "end tick", -6);
  }
  for (const x of ticks(xRange, Number(wholeX))) pen.text(x, yRange[0], x, "", 0, 13);
  pen.text((xRange[0] + xRange[1]) / 2, yRange[0], xName, "", 0, 30);
  pen.text(xRange[0], yRange[1], yName, "start", 0, -15);
  return pen;
}
