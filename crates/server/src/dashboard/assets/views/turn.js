import { get } from "../api.js";
import { card, facts, h, href, table } from "../dom.js";
import { STATUSES, audit, badge, count, percent, reason, receipt, time, words } from "../words.js";

export async function turn({ id = "" }) {
  const found = await get(`turns/${encodeURIComponent(id)}`, { detail: true });
  const claims = found.claims.filter(({ status }) => status !== "not_a_claim");
  const cards = claims.map(claimCard);
  const nothing = card("No claims", "Greetings, questions, refusals and code are not checked.");
  return [
    h("p.kind", null, "Turn"),
    h("h1", { dir: "auto" }, found.question || "An answer with no question"),
    facts([
      ["When", time(found.at)],
      ["Model", found.model],
      ["Scope", h("a", { href: href("beliefs", { scope: found.scope }) }, found.scope)],
      ["Id", found.id],
    ]),
    h(
      "div.pair.ragged",
      null,
      h("div.stack", null, card("Answer", null, markedAnswer(found.answer, claims, cards)), evidence(found.evidence)),
      h("div.stack", null, cards.length > 0 ? cards : nothing),
    ),
  ];
}

function markedAnswer(answer, claims, cards) {
  // Offsets count code points, and JavaScript's strings do not.
  const points = [...answer];
  const between = (start, end) => points.slice(start, end).join("");
  const parts = [];
  let done = 0;
  claims.forEach(({ start, end, status }, i) => {
    const onclick = (event) => {
      event.preventDefault();
      cards[i].focus();
    };
    const from = Math.max(start, done);
    const sign = h("sup", { role: "img", "aria-label": `claim ${i + 1}, ${status}` }, `${STATUSES[status].sign}${i + 1}`);
    parts.push(between(done, from), h(`a.claim.${status}`, { href: location.hash, onclick }, between(from, end), sign));
    done = Math.max(done, end);
  });
  return h("p.answer", { dir: "auto" }, parts, between(done));
}

function claimCard(claim, i) {
  const shadows = Object.entries(claim.shadows);
  const fired = [[claim.gate.name, claim.gate], ...shadows].filter(([, reading]) => reading?.fired);
  return h(
    "section.card.verdict",
    { tabindex: -1 },
    h("h2", { dir: "auto" }, `${i + 1}. ${claim.text}`),
    h("p.standing", null, badge(claim.status), reason(claim.reason)),
    claim.detail && h("p.note", null, claim.detail),
    claim.receipts.map(receipt),
    facts([
      ["Confidence", percent(claim.confidence)],
      ["Audit", claim.audit && audit(claim.audit)],
      ["Search for", claim.audit?.query],
      ["Error", claim.audit?.error],
      ["Gates that fire", fired.map(([name]) => words(name)).join(", ") || "none"],
      ["History", h("a", { href: href("belief", { id: claim.belief }) }, "This belief")],
    ]),
  );
}

function evidence(passages) {
  if (passages.length === 0) return card("Evidence given", "None was found in this turn.");
  const row = ({ passage, source, origin, found_in: place, characters }) => [
    [passage, (source ?? place) && h("small", null, [source, place].filter(Boolean).join(" · "))],
    origin,
    count(characters),
  ];
  const note = "The ledger keeps quotes, not whole passages.";
  return card("Evidence given", note, table("Evidence given", ["Passage", "Origin", "Characters"], passages.map(row), "figures.prose"));
}
