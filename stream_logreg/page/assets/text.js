// Figures as text, and text into the page. Users' text only ever goes into textContent.

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

export const $ = (selector) => document.querySelector(selector);
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const percent = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 3 }).format;
export const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 }).format;
export const whole = (number) => Math.round(number).toLocaleString("en");
export const known = (number, format) => (number === null || number === undefined ? "n/a" : format(number));
export const fixed = (number) => known(number, (n) => n.toFixed(4));
export const moment = (seconds) => new Date(seconds * 1000).toLocaleString();

export function ago(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  return `${Math.max(Math.floor(seconds / size), 0)} ${unit} ago`;
}

export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

// These two leave alone what has not changed, so that a screen reader says it once and a selection survives.

export function fillTexts(byId) {
  for (const [id, text] of Object.entries(byId)) if ($(`#${id}`).textContent !== text) $(`#${id}`).textContent = text;
}

export function fillList(list, items) {
  const nodes = items.map((item) => element("li", "", ...[item].flat()));
  if (list.textContent !== nodes.map((node) => node.textContent).join("")) list.replaceChildren(...nodes);
}
