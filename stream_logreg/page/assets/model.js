// One model: its quality, and its fields. The live page and the report both show this.

import { drawAgainst, drawCalibration } from "./charts.js";
import { $, element, fillTexts, fixed, known, percent, precise, whole } from "./text.js";

const signed = (number) => (number > 0 ? "+" : "") + number.toPrecision(3);
const shownOf = (shown, count, what) =>
  shown < count ? `the first ${shown} of ${whole(count)} ${what}s` : `${whole(count)} ${what}${count === 1 ? "" : "s"}`;

export function showQuality(model) {
  const { recent } = model, gain = recent.base_log_loss ? 1 - recent.log_loss / recent.base_log_loss : null;
  fillTexts({
    predicts: `It predicts whether ${model.predicts}.`,
    loss: fixed(recent.log_loss),
    gain: gain === null ? "" : `${percent(Math.abs(gain))} ${gain < 0 ? "worse" : "better"} than the base rate`,
    auc: fixed(model.auc),
    accuracy: `accuracy ${known(model.accuracy, percent)}`,
    observed: known(recent.positive_rate, percent),
    predicted: `${known(recent.predicted_rate, percent)} predicted`,
    records: whole(model.learned),
    features: `records, with ${whole(model.features)} features`,
  });
  $("#loss-tile").classList.toggle("bad", gain < 0);
  const line = (kind, key) => ({ kind, points: model.curve.map((point) => [point.until, point[key]]) });
  const lines = [line("reference", "base_log_loss"), line("main", "log_loss")];
  drawAgainst($("#loss-chart"), lines, { empty: "Nothing is learned yet" });
  drawCalibration($("#calibration-chart"), model.calibration);
}

// `loadField` is given a field's name. Those that are open stay so.
export function showFields(found, loadField) {
  const before = new Map([...$("#fields").children].map((row) => [row.dataset.name, row]));
  const focused = document.activeElement?.closest("details")?.dataset.name;
  const rows = found.fields.map((field) => fieldRow(field, found.most_important || 1, before.get(field.name), loadField));
  $("#fields").replaceChildren(...rows);
  rows.find((row) => row.dataset.name === focused)?.firstChild.focus({ preventScroll: true });
  fillTexts({ "field-count": `${shownOf(rows.length, found.field_count, "field")}, the most important first` });
  const nothing = rows.length ? [] : [element("p", "note", "No field or feature matches.")];
  $("#found").replaceChildren(...(found.feature_count ? featureTable(found, "matching feature") : nothing));
}

function fieldRow(field, most, before, loadField) {
  const name = element("span", "name", field.name || "(sparse features)");
  const facts = element("span", "note", `${field.kind}, in ${percent(field.presence)} of records`);
  const summary = element("summary", "", name, facts, bar(field.importance / most), field.importance.toFixed(3));
  const doubts = field.doubts.map((doubt) => element("p", "doubt", `It ${doubt}`));
  const body = before?.open ? before.lastChild : element("div", "");
  const row = element("details", "", summary, ...doubts, body);
  row.dataset.name = field.name;
  row.addEventListener("toggle", async () => {
    if (!row.open) return;
    const detail = await loadField(field.name).catch(() => null);
    if (detail) showField(body, detail);
    else body.textContent = "The server does not answer.";
  });
  row.open = Boolean(before?.open);
  return row;
}

function showField(body, detail) {
  body.replaceChildren(...featureTable(detail, "feature"));
  if (detail.curve.length < 2) return;
  const svg = document.createElementNS($("#loss-chart").namespaceURI, "svg");
  body.prepend(element("p", "note", "What each value adds to the log-odds:"), svg);
  const points = detail.curve.map((point) => [point.value, point.effect]);
  drawAgainst(svg, [{ kind: "main", points, dots: true }]);
}

function featureTable({ features, feature_count }, what) {
  const head = element("tr", "", ...["Feature", "Weight", "Odds ratio", "Count"].map((text) => element("th", "", text)));
  const table = element("table", "", element("thead", "", head), element("tbody", "", ...features.map(featureRow)));
  const doubt = features.every((feature) => feature.is_sure) ? "" : " Those marked ? may be noise.";
  const count = shownOf(features.length, feature_count, what);
  const held = features.length < feature_count ? " Rare values and personal addresses are left out." : "";
  return [table, element("p", "note", `Showing ${count}, the most influential first.${doubt}${held}`)];
}

function featureRow({ name, weight, standard_error, is_sure, step, step_odds_ratio, count }) {
  const error = element("small", "", `± ${standard_error.toPrecision(2)}`);
  const per = step === 1 ? [] : [element("small", "", `per ${precise(step)}`)];
  const cells = [[signed(weight) + (is_sure ? " " : "? "), error], [`${step_odds_ratio.toPrecision(3)} `, ...per], [whole(count)]];
  return element("tr", is_sure ? "" : "unsure", element("td", "name", name), ...cells.map((parts) => element("td", "", ...parts)));
}

function bar(share) {
  const filled = element("span", "");
  filled.style.width = `${100 * share}%`;
  return element("span", "bar", filled);
}
