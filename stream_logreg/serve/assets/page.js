// Polls the server and fills in the page. Users' text only ever goes into textContent.

import { compact, drawCalibration, drawOverTime, percent } from "./charts.js";

const POLL_MS = 1000, TYPING_MS = 150, TIMEOUT_MS = 30000;
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

const $ = (selector) => document.querySelector(selector);
const whole = (number) => Math.round(number).toLocaleString("en");
const known = (number, format) => (number === null || number === undefined ? "n/a" : format(number));
const fixed = (number) => known(number, (n) => n.toFixed(4));

let weightsOf = null; // when the checkpoint in the table was saved
let typing;

async function get(path) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401 && token === sessionStorage.getItem("token")) askForToken(token !== null);
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response.json();
}

function askForToken(refused) {
  sessionStorage.removeItem("token");
  $("main").hidden = true;
  $("#login").hidden = false;
  $("#refused").hidden = !refused;
  $("#token").focus();
}

async function poll() {
  try {
    if ($("#login").hidden && !document.hidden) await refresh();
  } catch (error) {
    const message = error.status === 401 ? "Locked" : error.status ? error.message : "The server does not answer";
    showState(message, true);
    document.body.classList.add("stale");
  }
  setTimeout(poll, POLL_MS);
}

async function refresh() {
  const figures = await get("page/figures");
  $("main").hidden = false;
  document.body.classList.remove("stale");
  showTiles(figures);
  showAlarms(figures);
  showCharts(figures);
  showSources(figures);
  if (weightsOf !== figures.saved_at) {
    await showWeights();
    weightsOf = figures.saved_at;
  }
}

function showState(text, bad) {
  $("#state").textContent = text;
  $("#state").classList.toggle("bad", bad);
}

function showTiles(figures) {
  const { recent, serving, now } = figures;
  const gain = recent.base_log_loss ? 1 - recent.log_loss / recent.base_log_loss : null;
  const texts = {
    name: figures.name,
    learned: whole(figures.learned),
    rejected: `${whole(figures.rejected)} rejected`,
    loss: fixed(recent.log_loss),
    gain: gain === null ? "" : `${percent(Math.abs(gain))} ${gain < 0 ? "worse" : "better"} than the base rate`,
    auc: fixed(figures.auc),
    accuracy: `accuracy ${known(figures.accuracy, percent)}`,
    observed: known(recent.positive_rate, percent),
    predicted: `${known(recent.predicted_rate, percent)} predicted`,
    age: ago(figures.age),
    serving: serving.saved_at === figures.saved_at ? "in use" : `serving one from ${ago(now - serving.saved_at)}`,
    features: `${whole(figures.features)} features, the most influential first`,
  };
  for (const [id, text] of Object.entries(texts)) $(`#${id}`).textContent = text;
}

function showAlarms({ alarms, pinned, serving }) {
  const lines = alarms.map((alarm) => `Alarm since ${new Date(alarm.since * 1000).toLocaleString()}: ${alarm.message}`);
  if (pinned) lines.push(`Predictions keep to the checkpoint of ${new Date(pinned * 1000).toLocaleString()} until you accept or roll back.`);
  if (serving.problem) lines.push(`Keeping the last good model: ${serving.problem}`);
  fillList($("#alarms"), lines);
  showState(alarms.length || pinned ? "Alarm" : serving.problem ? "Bad checkpoint" : "No alarms", lines.length > 0);
}

function showCharts({ losses, pulses, calibration, now }) {
  const line = (kind, rows, key) => ({ kind, points: rows.map((row) => [row.at, row[key]]) });
  const lossLines = [line("reference", losses, "base"), line("main", losses, "loss")];
  drawOverTime($("#loss-chart"), lossLines, { empty: "Nothing is learned yet" });
  drawOverTime($("#rate-chart"), [line("main", pulses, "rate")], { fromZero: true, empty: "Waiting for a learner" });
  drawOverTime($("#lag-chart"), [line("main", pulses, "lag")], { fromZero: true, empty: "No source reports a lag" });
  drawCalibration($("#calibration-chart"), calibration);
  const last = pulses.at(-1), when = now - last.at > 10 ? `, ${ago(now - last.at)}` : "";
  $("#rate").textContent = last.rate === null ? "" : `${compact(last.rate)} records a second${when}`;
  $("#lag").textContent = last.lag === null ? "" : `${whole(last.lag)} records behind${when}`;
}

function showSources({ sources, now }) {
  const describe = ([name, { lag, answered_at, note }]) => {
    const facts = [Number.isFinite(lag) && `lag ${whole(lag)}`, answered_at && `answered ${ago(now - answered_at)}`, note];
    return [name, ...facts].filter(Boolean).join(" · ");
  };
  fillList($("#sources"), Object.entries(sources).map(describe));
}

async function showWeights() {
  const match = $("#search").value;
  const { features } = await get(`page/features?${new URLSearchParams({ match })}`);
  if (match !== $("#search").value) return; // a later search is on its way
  const most = Math.max(...features.map((feature) => feature.influence)) || 1;
  $("tbody").replaceChildren(...features.map((feature) => weightRow(feature, most)));
  $("#no-match").hidden = features.length > 0;
}

function weightRow({ name, weight, odds_ratio, count, influence }, most) {
  const row = document.createElement("tr"), bar = document.createElement("div");
  for (const text of [name, (weight > 0 ? "+" : "") + weight.toPrecision(4), odds_ratio.toPrecision(4), whole(count)]) {
    row.insertCell().textContent = text;
  }
  row.cells[0].title = name;
  bar.className = weight < 0 ? "bar negative" : "bar";
  bar.style.width = `${(100 * influence) / most}%`;
  row.insertCell().append(bar);
  return row;
}

// Left alone when nothing changed, so that a screen reader says it once and a selection survives.
function fillList(list, lines) {
  if (list.textContent === lines.join("")) return;
  list.replaceChildren(...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

function ago(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  return `${Math.max(Math.floor(seconds / size), 0)} ${unit} ago`;
}

$("#search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => showWeights().catch(() => (weightsOf = null)), TYPING_MS);
});

$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("#token").value.trim());
  $("#token").value = "";
  $("#login").hidden = true;
});

poll();
