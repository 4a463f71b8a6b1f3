// How the product's terms are shown. A status always has a sign and a word beside its colour.

import { h } from "./dom.js";

export const STATUSES = {
  paid: { sign: "✓", texture: "solid" },
  unpaid: { sign: "?", texture: "rising" },
  unchecked: { sign: "–", texture: "dots" },
  contested: { sign: "±", texture: "level" },
  refuted: { sign: "✕", texture: "crossed" },
};

export const GATES = {
  attribution: "no evidence has settled the belief",
  unpaid_share: "by the share that is unpaid",
  threshold: "confidence is under θ",
  proportional: "by one minus confidence",
  floor: "proportional, with a minimum",
  agreement: "sampled answers disagree",
  activity: "the turn brought no evidence",
  uniform: "at random",
  cadence: "every nth statement",
};

const REASONS = {
  supported: "Evidence supports it.",
  contradicted: "Evidence contradicts it.",
  conflicting: "Evidence both supports and contradicts it.",
  ruling: "An administrator ruled on it.",
  no_evidence: "The turn brought no evidence.",
  not_supported: "The evidence does not decide it.",
  echo: "The evidence only repeats what the model said.",
  user_said: "Only the user says so.",
  revoked: "Its source is revoked.",
  expired: "Its receipt is too old.",
  superseded: "Its passage has changed since.",
  language: "The verifier does not know this language.",
  too_long: "It is past a size limit.",
  verifier_failed: "The verifier failed.",
  timed_out: "The verifier ran late.",
  overloaded: "The turn was shed under load.",
};

export const words = (name) => name.replaceAll("_", " ");
export const reason = (name) => REASONS[name] ?? words(name);
export const count = (number) => number.toLocaleString(undefined, { maximumFractionDigits: 0 });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sum = (numbers) => Object.values(numbers).reduce((total, each) => total + each, 0);

export function percent(share) {
  if (share == null) return "no signal";
  // A confidence of 0.996 is not certainty, and one refutation in a thousand is not none.
  const isNearEnd = share > 0 && share < 1 && (share < 0.01 || share > 0.99);
  return share.toLocaleString(undefined, { style: "percent", maximumFractionDigits: isNearEnd ? 2 : 0 });
}

export function time(at) {
  const text = new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { datetime: at }, text);
}

export function badge(status) {
  const sign = h("span", { "aria-hidden": "true" }, STATUSES[status].sign);
  return h(`span.badge.${status}`, null, sign, status);
}

export function audit({ trigger, outcome, reused }) {
  return `${words(outcome)} (${words(trigger)}${reused ? ", reused" : ""})`;
}

export function receipt({ stance, quote, source, passage, strength }) {
  const place = source && !passage.startsWith(source) ? `${source} · ${passage}` : passage;
  const caption = [h("b", null, stance), ` at ${percent(strength)} · `, h("bdi", null, place)];
  return h(
    `figure.receipt.${stance === "supports" ? "paid" : "refuted"}`,
    null,
    h("blockquote", { dir: "auto" }, quote),
    h("figcaption", null, caption),
  );
}
