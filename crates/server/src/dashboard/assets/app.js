import { setKey } from "./api.js";
import { dropCharts } from "./charts.js";
import { empty, field, h, nodes } from "./dom.js";
import { belief } from "./views/belief.js";
import { beliefs } from "./views/beliefs.js";
import { check } from "./views/check.js";
import { overview } from "./views/overview.js";
import { turn } from "./views/turn.js";

const VIEWS = new Map(Object.entries({ "": overview, beliefs, belief, turn, check }));
const main = document.querySelector("main");
let latestRender = 0;
let shownPage = null;

async function render() {
  const [page, search] = location.hash.replace(/^#\/?/, "").split("?");
  const thisRender = ++latestRender;
  main.setAttribute("aria-busy", "true");
  const view = VIEWS.get(page) ?? (async () => failure({ message: "There is no such page." }));
  const content = await view(Object.fromEntries(new URLSearchParams(search))).catch(failure);
  if (thisRender !== latestRender) return;

  const focused = main.contains(document.activeElement) && document.activeElement.name;
  main.replaceChildren(...nodes(content));
  main.removeAttribute("aria-busy");
  dropCharts();
  document.title = `${main.querySelector("h1").textContent} · paidup`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${page}` ? "page" : null;
  }
  // A keyboard user stays on the filter that they changed, and starts a new page at its top.
  if (page === shownPage) {
    if (focused) main.querySelector(`[name="${focused}"]`)?.focus();
  } else if (shownPage !== null) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shownPage = page;
}

function failure({ status, message }) {
  if (status !== 401 && status !== 403) {
    const back = h("a", { href: "#/" }, "Back to the overview");
    return [h("h1", null, "Not available"), empty(message, h("p", null, back))];
  }
  const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const onsubmit = (event) => {
    event.preventDefault();
    setKey(input.value.trim());
    render();
  };
  const hint = "It is kept until you close this tab.";
  const form = h("form.stack", { onsubmit }, field("Key", input, hint), h("button.primary", null, "Open"));
  return [h("h1", null, "Enter a key"), empty("This server needs an administrator’s key", h("p", { role: "alert" }, message), form)];
}

addEventListener("hashchange", render);
document.querySelector("#refresh").addEventListener("click", render);
render();
