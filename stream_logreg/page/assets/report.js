// Fills in the report, from the figures that it holds.

import { showFields, showQuality } from "./model.js";
import { $, fillList, fillTexts, moment } from "./text.js";

const report = JSON.parse($("#figures").textContent);
const details = new Map(report.details);

function search() {
  const text = $("#search").value.trim().toLowerCase(), has = (each) => each.name.toLowerCase().includes(text);
  const fields = report.found.fields.filter(has);
  const features = [...details.values()].flatMap((detail) => detail.features).filter(has);
  features.sort((a, b) => (b.name.toLowerCase() === text) - (a.name.toLowerCase() === text) || b.influence - a.influence);
  const matches = { fields, field_count: fields.length, features, feature_count: features.length };
  showFields({ ...report.found, ...(text && matches) }, async (name) => details.get(name));
}

function showReport() {
  showQuality(report.model);
  search();
}

document.title = [report.name, "stream-logreg"].filter(Boolean).join(" · ");
fillTexts({ name: report.name, "model-heading": report.model.saved_at ? `The model of ${moment(report.model.saved_at)}` : "The model" });
fillList($("#warnings"), report.warnings);
$("#search").placeholder = "Search this report";
$("#search").addEventListener("input", search);
addEventListener("resize", showReport);
showReport();
for (const row of [...$("#fields").children].slice(0, 5)) row.open = true;
