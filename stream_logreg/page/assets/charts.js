// Small SVG line charts. A series is {kind, points, dots}: a CSS class, [x, y] pairs, and whether to mark each.

import { compact, percent, precise } from "./text.js";

const MARGIN = { left: 46, right: 16, top: 8, bottom: 22 };
const DAY = 86400;

export function drawOverTime(svg, series, { fromZero = false, empty }) {
  series = series.map((each) => ({ ...each, points: each.points.filter(([, y]) => y !== null) }));
  const points = series.flatMap((each) => each.points);
  if (!points.length) return drawMessage(svg, empty);
  const times = points.map(([x]) => x), values = points.map(([, y]) => y);
  const last = Math.max(...times), first = Math.min(...times, last - 10);
  const count = svg.clientWidth > 500 ? 5 : 3;
  const ticks = Array.from({ length: count }, (_, n) => first + ((last - first) * n) / (count - 1));
  const style = last - first > DAY ? { month: "short", day: "numeric", hour: "numeric" } : { timeStyle: "medium", hourCycle: "h23" };
  const label = (at) => new Date(at * 1000).toLocaleString([], style);
  const range = fromZero ? [0, Math.max(...values, 4)] : [Math.min(...values), Math.max(...values)];
  draw(svg, series, { ticks, label }, { ticks: roundTicks(...range), label: compact });
}

export function drawCalibration(svg, groups) {
  if (!groups.length) return drawMessage(svg, "Nothing is learned yet");
  const points = groups.map((group) => [group.predicted, group.observed]);
  const axis = { ticks: roundTicks(0, Math.max(...points.flat())).filter((tick) => tick < 1.001), label: percent };
  const top = axis.ticks.at(-1);
  draw(svg, [{ kind: "reference", points: [[0, 0], [top, top]] }, { kind: "main", points, dots: true }], axis, axis);
}

// Against a number: the records learned, or a field's value.
export function drawAgainst(svg, series, { empty = "" } = {}) {
  const points = series.flatMap((each) => each.points);
  if (!points.length) return drawMessage(svg, empty);
  const [across, up] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]), ticks = roundTicks(Math.min(...values), Math.max(...values));
    return { ticks, label: new Set(ticks.map(compact)).size === ticks.length ? compact : precise };
  });
  draw(svg, series, across, up);
}

function draw(svg, series, across, up) {
  const right = svg.clientWidth - MARGIN.right, bottom = svg.clientHeight - MARGIN.bottom;
  const x = scale(across.ticks, MARGIN.left, right), y = scale(up.ticks, bottom, MARGIN.top);
  svg.replaceChildren();
  for (const tick of up.ticks) {
    add(svg, "line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) });
    add(svg, "text", { x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end" }, up.label(tick));
  }
  for (const tick of across.ticks) {
    const anchor = tick === across.ticks[0] ? "start" : tick === across.ticks.at(-1) ? "end" : "middle";
    add(svg, "text", { x: x(tick), y: bottom + 18, "text-anchor": anchor }, across.label(tick));
  }
  for (const { kind, points, dots } of series) {
    add(svg, "polyline", { class: kind, points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") });
    for (const [a, b] of dots ? points : kind === "main" ? points.slice(-1) : []) {
      add(add(svg, "circle", { cx: x(a), cy: y(b), r: 3.5 }), "title", {}, `${across.label(a)}: ${up.label(b)}`);
    }
  }
}

function drawMessage(svg, message) {
  svg.replaceChildren();
  add(svg, "text", { x: "50%", y: "50%", "text-anchor": "middle" }, message);
}

function scale(ticks, from, to) {
  return (value) => from + ((to - from) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
}

// About five round numbers that cover a range.
function roundTicks(low, high) {
  const least = (high - low || Math.abs(high) / 20 || 1) / 5, power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const first = Math.floor(low / step), last = Math.max(Math.ceil(high / step), first + 1);
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step);
}

function add(parent, tag, attributes, text = "") {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}
