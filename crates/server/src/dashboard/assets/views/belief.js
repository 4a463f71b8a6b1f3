import { get } from "../api.js";
import { stackedBars } from "../charts.js";
import { card, facts, h, href, table } from "../dom.js";
import { GATES, audit, badge, count, percent, reason, receipt, time, words } from "../words.js";

export async function belief({ id = "", scope }) {
  const found = await get(`beliefs/${encodeURIComponent(id)}`, { scope });
  const { history, receipts, rulings } = found;
  const noReceipts = h("p.note", null, "No evidence supports or contradicts it now.");
  const ruling = ({ at, status, reason: why }) => [time(at), status ? badge(status) : "withdrawn", why];
  return [
    h("p.kind", null, "Belief"),
    h("h1", { dir: "auto" }, found.text),
    h("p.standing", null, badge(found.status), reason(found.reason)),
    facts([
      ["Stated", count(found.statements)],
      ["Audited", count(found.audits)],
      ["First stated", time(found.first_stated_at)],
      ["Last stated", time(found.last_stated_at)],
      ["Audit waiting since", found.due_since && time(found.due_since)],
      ["Status holds in scope", h("a", { href: href("beliefs", { scope: found.scope }) }, found.scope)],
    ]),
    h(
      "div.pair",
      null,
      card("Paid and free confidence", "Evidence pays for part of the model’s confidence. The rest is free.", confidence(history)),
      card("Receipts", null, receipts.length > 0 ? receipts.map(receipt) : noReceipts),
    ),
    card("Where each gate fired", "● fired   ○ did not   – had no signal", gateMatrix(history)),
    card("Statements", history.length < found.statements && `The latest ${history.length}.`, statements(history)),
    rulings.length > 0 && card("Rulings", null, table("Rulings", ["When", "Status", "Reason"], rulings.map(ruling), "text")),
  ];
}

function confidence(history) {
  const values = history.map((_, i) => i + 1);
  const part = (name, tone, texture) => ({ name, tone, texture, values: history.map((decision) => decision[name]) });
  const chart = stackedBars({
    label: "Paid and free confidence, by statement",
    x: { name: "Statement", values, step: 1, isTime: false, format: (number) => `statement ${number}` },
    series: [part("paid", "paid", "solid"), part("free", "unpaid", "rising")],
    format: percent,
    top: 1,
  });
  const lacksSignal = history.some((decision) => decision.confidence == null);
  return [chart, lacksSignal && h("p.note", null, "A statement with no confidence signal is drawn at 100%.")];
}

function gateMatrix(history) {
  const mark = (name, { gate, shadows }) => {
    const reading = gate.name === name ? gate : shadows[name];
    const [sign, meaning] = reading?.probability == null ? ["–", "no signal"] : reading.fired ? ["●", "fired"] : ["○", "did not fire"];
    const title = reading?.probability == null ? meaning : `${meaning}, at probability ${percent(reading.probability)}`;
    return h(reading?.fired ? "span.fired" : "span", { role: "img", "aria-label": title, title }, sign);
  };
  const row = (name) => [
    [words(name), history.at(-1).gate.name === name && h("span.tag", null, "live")],
    ...history.map((decision) => mark(name, decision)),
  ];
  const headings = ["Statement", ...history.map((_, i) => String(i + 1))];
  return table("Where each gate fired", headings, Object.keys(GATES).map(row), "matrix");
}

function statements(history) {
  const row = (decision, i) => [
    h("a", { href: href("turn", { id: decision.turn }), dir: "auto" }, `${i + 1}. ${decision.text}`),
    badge(decision.status),
    percent(decision.confidence),
    decision.audit ? audit(decision.audit) : "none",
    time(decision.at),
  ];
  return table("Statements", ["As worded", "Status", "Confidence", "Audit", "When"], history.map(row).reverse(), "figures.prose");
}
