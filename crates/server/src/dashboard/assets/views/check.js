import { post } from "../api.js";
import { field, h, href } from "../dom.js";

const EXAMPLE = {
  question: "What should I know before I buy the Orla kettle?",
  answer: "The Orla kettle holds 1.7 litres. Its warranty lasts five years. It won a design prize in Milan.",
  evidence: "The Orla kettle holds 1.7 litres and boils in three minutes.\n\nThe Orla kettle's warranty lasts two years.",
  confidence: "0.97",
};

/** Outlives the page, so that going back finds the text as it was left. */
let draft = {};

export async function check() {
  const alert = h("p.error", { role: "alert" });
  const submit = h("button.primary", null, "Check");
  const fill = (values) => Object.entries(values).forEach(([name, value]) => (form.elements[name].value = value));
  const remember = () => (draft = Object.fromEntries(new FormData(form)));
  const onsubmit = async (event) => {
    event.preventDefault();
    [submit.disabled, submit.textContent, alert.textContent] = [true, "Checking…", ""];
    try {
      const { id } = await post("turns", asTurn(remember()));
      location.hash = href("turn", { id });
    } catch ({ message }) {
      [submit.disabled, submit.textContent, alert.textContent] = [false, "Check", message];
    }
  };
  const form = h(
    "form.card.stack",
    { onsubmit, oninput: remember },
    field("Question (optional)", h("input", { name: "question" })),
    h(
      "div.pair",
      null,
      field("Answer", h("textarea", { name: "answer", rows: 10, required: true, dir: "auto" }), "What the model said, as text or Markdown."),
      field("Evidence", h("textarea", { name: "evidence", rows: 10, dir: "auto" }), "What it was given. This is trusted as a source."),
    ),
    field("The model’s confidence, from 0 to 1 (optional)", h("input", { name: "confidence", type: "number", min: 0, max: 1, step: "any" })),
    h("p.actions", null, submit, h("button", { type: "button", onclick: () => fill(EXAMPLE) }, "Fill in an example")),
    alert,
  );
  fill(draft);
  const note = "It is checked, audited and recorded like any other turn, under the model name “dashboard”.";
  return [h("h1", null, "Check an answer"), h("p.note", null, note), form];
}

function asTurn({ question, answer, evidence, confidence }) {
  return {
    model: "dashboard",
    question: question || null,
    answer,
    evidence: evidence.trim() ? [{ text: evidence, origin: "source" }] : [],
    confidence: confidence === "" ? null : Number(confidence),
  };
}
