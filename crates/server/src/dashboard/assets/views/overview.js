import { download, get } from "../api.js";
import { stackedBars } from "../charts.js";
import { card, empty, field, filters, h, href, select, table } from "../dom.js";
import { GATES, STATUSES, count, percent, plural, sum, words } from "../words.js";
import { beliefTable } from "./beliefs.js";

const RANGES = [["", "All time"], ["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];
const TRIGGERS = { gate: "solid", second_opinion: "rising", spot_check: "dots" };

export async function overview({ since = "", model = "", scope = "" }) {
  const selection = { since, model, scope };
  const [report, urgent] = await Promise.all([get("comparison", selection), get("beliefs", { scope, limit: 5 })]);
  const isFiltered = Boolean(since || model || scope);
  if (report.decisions === 0 && !isFiltered) return [h("h1", null, "Overview"), firstSteps()];

  const models = [...new Set([...report.models, model])].filter(Boolean).map((name) => [name, name]);
  const head = h("div.head", null, h("h1", null, "Overview"), filters(
    "",
    field("Time", select("since", RANGES, since)),
    field("Model", select("model", [["", "All models"], ...models], model)),
    field("Scope", h("input", { name: "scope", value: scope, placeholder: "All scopes" })),
  ));
  if (report.decisions === 0) {
    return [head, empty("No claims match these filters", h("p", null, h("a", { href: "#/" }, "Clear the filters")))];
  }
  const open = urgent.items.filter(({ status }) => status !== "paid");
  const all = h("a", { href: href("beliefs", { scope }) }, "All beliefs");
  return [
    head,
    tiles(report),
    h("div.pair", null, timelines(report)),
    card("The gates side by side", headline(report), gateTable(report), gateNotes()),
    open.length > 0 && card("Needs attention", ["From all times and models. ", all], beliefTable(open)),
    card("How audits ended", null, auditTable(report), exports(selection)),
  ];
}

function firstSteps() {
  const command = `curl ${new URL("v1/turns", location.href)} \\
  -H 'content-type: application/json' \\
  -d '{"answer": "The warranty lasts five years.", "confidence": 0.99,
       "evidence": ["The warranty lasts two years."]}'`;
  return empty(
    "No claims yet",
    h("p", null, "Point your model client’s base URL at this server, or ", h("a", { href: "#/check" }, "paste an answer"), ", or post a turn:"),
    h("pre", { tabindex: 0 }, command),
    h("p", null, "To see this page filled, run ", h("code", null, "paidup demo --serve"), "."),
  );
}

function tiles({ decisions, statuses, audits, cost }) {
  const share = (number) => percent(number / decisions);
  const tile = (name, figure, note, tone) =>
    h(`div.card.tile${tone ? `.${tone}` : ""}`, null, h("dt", null, name), h("dd.figure", null, figure), h("dd.note", null, note));
  const contradicted = statuses.refuted + statuses.contested;
  return h(
    "dl.tiles",
    null,
    tile("Claims", count(decisions), `${share(decisions - statuses.unchecked)} could be checked`),
    tile("Paid", share(statuses.paid), `${count(statuses.paid)} backed by evidence`, "paid"),
    tile("Unpaid", share(statuses.unpaid), `${count(statuses.unpaid)} backed by nothing`, "unpaid"),
    tile("Contradicted", share(contradicted), `${count(statuses.refuted)} refuted, ${count(statuses.contested)} contested`, "refuted"),
    tile("Audits", count(sum(Object.values(audits).map(sum))), `${plural(cost.retrievals, "retrieval")} made`),
  );
}

function timelines({ timeline, step_seconds: step }) {
  const periods = new Map(timeline.map((period) => [Date.parse(period.at) / 1000, period]));
  const starts = [...periods.keys()];
  // A young ledger gets some empty periods, so that its one bar does not fill the chart.
  const length = Math.max(12, (starts.at(-1) - starts[0]) / step + 1);
  const values = Array.from({ length }, (_, i) => starts.at(-1) - (length - 1 - i) * step);
  const x = { name: "From", values, step, isTime: true, format: (at) => new Date(at * 1000).toLocaleString() };
  const chart = (label, part, looks) => {
    const series = looks.map(([name, texture]) => ({
      name: words(name),
      tone: name,
      texture,
      values: values.map((at) => periods.get(at)?.[part][name] ?? 0),
    }));
    return card(label, null, stackedBars({ label, x, series, format: count }));
  };
  const statuses = Object.entries(STATUSES).map(([name, { texture }]) => [name, texture]);
  return [chart("Claims by status", "statuses", statuses), chart("Audits by trigger", "audits", Object.entries(TRIGGERS))];
}

function headline({ gates, audits }) {
  const { threshold } = gates;
  if (!threshold) return "No turn had a confidence, so the confidence gates are unavailable. Send logprobs or a confidence to compare them.";
  const missed = threshold.refutations_missed.observed;
  const found = missed + threshold.refutations_caught.observed;
  if (found === 0 && audits.gate.requested > 0) {
    return "Audits are requested but not answered. Give the server --corpus or --retriever to see what each gate would catch.";
  }
  if (found === 0) return "No audit has found a contradiction yet, on a claim that had a confidence.";
  const verb = threshold.live ? "missed" : "would have missed";
  const slipped = Object.values(gates).find((gate) => gate?.live && gate !== threshold)?.refutations_missed.observed;
  return [
    h("strong", null, `A confidence threshold ${verb} ${count(missed)} of the ${plural(found, "contradiction")} that audits found.`),
    slipped > 0 && ` The live gate missed ${count(slipped)}, which other audits found.`,
  ];
}

function gateTable({ gates }) {
  const most = Math.max(1, ...Object.values(gates).map((gate) => gate?.audits ?? 0));
  const headings = ["Gate", "Audits", "Of paid beliefs", "Caught", "Missed", "Starved beliefs", "Differs from live", "Had its signal", "Retrievals", "Verifier time"];
  const row = ([name, gate]) => {
    const title = [words(name), gate?.live && h("span.tag", null, "live"), h("small", null, GATES[name])];
    if (!gate) return [title, h("td.absent", { colspan: headings.length - 1 }, "unavailable: no turn had its signal")];
    const { only_live: onlyLive, only_this: onlyThis } = gate.disagreement;
    const compared = sum(gate.disagreement);
    return [
      title,
      h("span.measure", null, count(gate.audits), h("meter", { max: most, value: gate.audits, "aria-hidden": "true" })),
      count(gate.audits_of_paid),
      estimate(gate.refutations_caught),
      estimate(gate.refutations_missed),
      count(gate.starved_beliefs),
      compared > 0 ? percent((onlyLive + onlyThis) / compared) : "unavailable",
      percent(gate.coverage),
      count(gate.cost.retrievals),
      `${gate.cost.verifier_seconds.toLocaleString(undefined, { minimumFractionDigits: 1, maximumFractionDigits: 1 })} s`,
    ];
  };
  return table("The gates side by side", headings, Object.entries(gates).map(row));
}

function estimate({ observed, unaudited, estimate: likely, low, high }) {
  const range = `${count(low)}–${count(high)}`;
  const unseen = likely == null ? `up to ${count(high)}` : `about ${count(likely)} (${range})`;
  return [count(observed), unaudited > 0 && h("small", null, unseen)];
}

function gateNotes() {
  return h(
    "p.note",
    null,
    "Caught and missed count contradictions that an audit found. Below each is the likely total with the unaudited claims, with a 95% interval where spot checks allow one. ",
    "A starved belief is unpaid and restated, and the gate has never fired on it. ",
    "Shadows see a history that the live gate shaped, and its verifier defines a catch: only labelled data can say which gate is better.",
  );
}

function auditTable({ audits }) {
  const outcomes = Object.keys(audits.gate);
  const row = ([trigger, counts]) => [words(trigger), ...outcomes.map((outcome) => count(counts[outcome]))];
  return table("How audits ended", ["Trigger", ...outcomes.map(words)], Object.entries(audits).map(row));
}

function exports(selection) {
  const alert = h("span", { role: "alert" });
  const button = (format, name) => {
    const onclick = () =>
      download("decisions/export", { ...selection, format }, `decisions.${format}`).catch(({ message }) => (alert.textContent = message));
    return h("button", { type: "button", onclick }, name);
  };
  return h("p.actions", null, "Export these decisions:", button("csv", "CSV"), button("jsonl", "JSON Lines"), alert);
}
