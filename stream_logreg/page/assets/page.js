// Polls the server, and fills in the live page.

import { drawOverTime } from "./charts.js";
import { showFields, showQuality } from "./model.js";
import { $, ago, compact, element, fillList, fillTexts, moment, whole } from "./text.js";

const TYPING_MS = 150, POLL_TIMEOUT_MS = 6000, FIELDS_TIMEOUT_MS = 60000;
const TOKEN = `token ${location.pathname}`; // a proxy may have several servers on one site
const TONES = { learning: "good", idle: "calm", finished: "calm" };

let fieldsOf = null; // when the model whose fields are shown was saved
let isPolling = false;
let typing;

async function get(path, query = {}, timeout = FIELDS_TIMEOUT_MS) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { headers, signal: AbortSignal.timeout(timeout) });
  if (response.status === 401 && token === sessionStorage.getItem(TOKEN)) askForToken(token !== null);
  if (!response.ok) throw Object.assign(new Error(), { status: response.status });
  return response.json();
}

function askForToken(refused) {
  sessionStorage.removeItem(TOKEN);
  $("main").hidden = true;
  $("#login").hidden = false;
  $("#refused").hidden = !refused;
  $("#token").focus();
}

async function poll() {
  if (isPolling || !$("#login").hidden) return;
  isPolling = true;
  try {
    show(await get("page/figures", {}, POLL_TIMEOUT_MS));
  } catch (error) {
    const what = error.status ? `The answer has the status ${error.status}` : "The server does not answer";
    if (error.status === 401) showState("locked", "", "calm");
    else showState("no contact", `${what}, so all that is below is out of date.`, "bad");
    fillTexts({ rate: "", lag: "" });
    document.body.classList.add("stale");
  }
  isPolling = false;
}

function show(figures) {
  const { state, warnings, model } = figures;
  $("main").hidden = false;
  document.body.classList.remove("stale");
  fillTexts({ name: figures.name, "model-heading": modelHeading(figures) });
  showState(state, figures.why, state in TONES && warnings.length ? "warn" : TONES[state] ?? "bad");
  showTroubles(figures);
  showLearner(figures);
  showPulses(figures);
  showQuality(model);
  if (fieldsOf !== model.saved_at) refreshFields(model.saved_at);
}

function showState(state, why, tone) {
  const text = state[0].toUpperCase() + state.slice(1);
  fillTexts({ state: text, why });
  $("#state").className = $("#why").className = tone;
  document.title = [text + (tone === "warn" ? ", with warnings" : ""), $("#name").textContent, "stream-logreg"].filter(Boolean).join(" · ");
}

function modelHeading({ model, alarms }) {
  return `The model in use: ${alarms.length ? "the pinned checkpoint of" : "saved"} ${moment(model.saved_at)}`;
}

function showTroubles({ alarms, advice, warnings, pinned, drift, now }) {
  const lines = alarms.map((alarm) => `Alarm since ${moment(alarm.since)}: ${alarm.message}`);
  const held = pinned ? `the checkpoint of ${moment(pinned)}, from before the fault` : "the model that this server has";
  $("#alarm").hidden = !alarms.length;
  fillList($("#alarms"), alarms.length ? [...lines, `Predictions keep to ${held}.`] : []);
  fillList($("#advice"), advice.map(({ when, then, command }) => [element("b", "", `${when}: `), then, element("code", "", command)]));
  fillList($("#warnings"), warnings);
  fillList($("#drift"), drift.slice(-3).map((note) => `Drift, ${ago(now - note.at)}: ${note.message}`));
}

function showLearner(figures) {
  const { learned, rejected, rejects, join } = figures.live ?? figures, { model, now } = figures;
  const counts = (byName) => Object.entries(byName).map(([name, count]) => `${whole(count)} ${name}`).join(", ");
  const { pending = 0, ...outcomes } = join ?? {};
  $("#join-tile").hidden = !join;
  fillTexts({
    learned: whole(learned),
    unserved: learned > model.learned ? `the last ${whole(learned - model.learned)} are not in the model in use` : "",
    rejected: whole(rejected),
    causes: counts(rejects),
    pending: whole(pending),
    join: counts(outcomes),
    age: ago(figures.age),
    serving: model.saved_at === figures.saved_at ? "in use" : `not in use: serving one from ${ago(now - model.saved_at)}`,
  });
  const describe = ([name, { answered_at }]) => (answered_at ? `${name} answered ${ago(now - answered_at)}` : name);
  fillList($("#sources"), Object.entries(figures.sources).map(describe));
}

function showPulses({ pulses, live, learner }) {
  const line = (kind, key) => ({ kind, points: pulses.map((pulse) => [pulse.at, pulse[key]]) });
  const { rate = null, lag = null } = (live && pulses.at(-1)) || {};
  $("#pulses").hidden = !live && !pulses.length;
  drawOverTime($("#rate-chart"), [line("main", "rate")], { fromZero: true, empty: "Measuring" });
  drawOverTime($("#lag-chart"), [line("main", "lag")], { fromZero: true, empty: "No source reports a lag" });
  drawOverTime($("#recent-chart"), [line("reference", "base"), line("main", "loss")], { empty: "Nothing is learned yet" });
  fillTexts({
    rate: !live ? "the learner is not running" : rate === null ? "" : `${compact(rate)} records a second`,
    lag: !live || learner === "broker away" ? "not known" : lag === null ? "" : `${whole(lag)} records behind`,
  });
}

async function refreshFields(savedAt) {
  const text = $("#search").value;
  fieldsOf = savedAt;
  try {
    const found = await get("page/search", { text });
    if (text === $("#search").value) showFields(found, (name) => get("page/field", { name })); // or a later search is on its way
  } catch {
    fieldsOf = null;
  }
}

$("#search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => refreshFields(fieldsOf), TYPING_MS);
});

$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN, $("#token").value.trim());
  $("#token").value = "";
  $("#login").hidden = true;
});

new Worker("tick.js").onmessage = poll;
poll();
