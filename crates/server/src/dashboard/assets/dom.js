// Every page is built here from nodes and text, never from markup, so a claim cannot become HTML.

/** Makes an element. `tag` may carry classes, as in "p.muted". Absent values are left out. */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value);
  }
  element.append(...nodes(children));
  return element;
}

export function nodes(children) {
  return [children].flat(Infinity).filter((child) => child != null && child !== false);
}

export function card(title, note, ...children) {
  return h("section.card", null, h("h2", null, title), note && h("p.note", null, note), children);
}

/** A table whose first column heads its rows. Figures are aligned right. */
export function table(label, headings, rows, style = "figures") {
  const row = ([first, ...rest]) =>
    h("tr", null, h("th", { scope: "row" }, first), rest.map(cell));
  const cell = (content) => (content?.tagName === "TD" ? content : h("td", null, content));
  return h(
    "div.scroll",
    { role: "group", "aria-label": label, tabindex: 0 },
    h(
      `table.${style}`,
      null,
      h("thead", null, h("tr", null, headings.map((text) => h("th", { scope: "col" }, text)))),
      h("tbody", null, rows.map(row)),
    ),
  );
}

export function field(label, control, hint) {
  return h("label.field", null, h("span", null, label), control, hint && h("small", null, hint));
}

export function select(name, choices, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", { name }, choices.map(option));
}

export function empty(title, ...children) {
  return h("section.card.empty", null, h("h2", null, title), children);
}

export function facts(pairs) {
  const pair = ([term, value]) => h("div", null, h("dt", null, term), h("dd", null, value));
  return h("dl.facts", null, pairs.filter(([, value]) => value != null).map(pair));
}

/** The address of a page. Ids go in its query, where any character is safe. */
export function href(page, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${page}${search.size > 0 ? "?" : ""}${search}`;
}

/** Controls that keep their values in the page's address, so that a view can be shared. */
export function filters(page, ...controls) {
  const apply = (event) => {
    event.preventDefault();
    location.hash = href(page, Object.fromEntries(new FormData(event.currentTarget)));
  };
  const applyChoice = (event) => event.target.matches("select") && apply(event);
  const submit = h("button", { name: "apply" }, "Apply");
  return h("form.filters", { role: "search", onsubmit: apply, onchange: applyChoice }, controls, submit);
}
