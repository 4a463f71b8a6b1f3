import { get } from "../api.js";
import { empty, field, filters, h, href, select, table } from "../dom.js";
import { STATUSES, badge, count, percent, reason, time } from "../words.js";

const CHOICES = [["", "Any status"], ...Object.keys(STATUSES).map((name) => [name, name])];

export async function beliefs({ search = "", status = "", scope = "", after = "" }) {
  const filter = { search, status, scope };
  const { items, next } = await get("beliefs", { ...filter, after, limit: 50 });
  const head = h("div.head", null, h("h1", null, "Beliefs"), filters(
    "beliefs",
    field("Search", h("input", { name: "search", type: "search", value: search, placeholder: "Words in the claim" })),
    field("Status", select("status", CHOICES, status)),
    field("Scope", h("input", { name: "scope", value: scope, placeholder: "All scopes" })),
  ));
  const onward = items.length > 0 ? "Next page" : "Search further";
  const more = next && h("p.actions", null, h("a", { href: href("beliefs", { ...filter, after: next }) }, onward));
  if (items.length > 0) {
    const order = !scope && h("p.note", null, "Most urgent first: refuted, contested, unpaid, unchecked, then paid, and within each the most often stated.");
    return [head, h("section.card", null, order, beliefTable(items, scope), more)];
  }
  if (search || status || scope || after) {
    const clear = h("p", null, h("a", { href: "#/beliefs" }, "Clear the filters"));
    return [head, empty(next ? "No match among the most urgent beliefs" : "No beliefs match", more, clear)];
  }
  const start = h("a", { href: "#/check" }, "Check an answer");
  return [head, empty("No beliefs yet", h("p", null, "Each claim that the model makes opens an account here. ", start, " to open one."))];
}

export function beliefTable(items, scope) {
  const row = (belief) => [
    [h("a", { href: href("belief", { id: belief.id, scope }), dir: "auto" }, belief.text), h("small", null, reason(belief.reason))],
    badge(belief.status),
    count(belief.statements),
    count(belief.audits),
    percent(belief.confidence),
    time(belief.last_stated_at),
  ];
  return table("Beliefs", ["Belief", "Status", "Stated", "Audited", "Confidence", "Last stated"], items.map(row), "figures.prose");
}
