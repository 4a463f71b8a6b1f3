import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";

import axe from "axe-core";
import { chromium } from "playwright-core";

const { CHROMIUM, DEMO_URL, EMPTY_URL, SCREENSHOTS } = process.env;
const MARKUP = `<img src=x onerror="document.title='ran'"><b>bold</b>`;

const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

/** Runs `steps` on a page, which must raise no error and ask no other site for anything. */
async function visit(server, hash, steps, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: "en-GB", ...options });
  page.setDefaultTimeout(90_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => new URL(request.url()).origin !== server && faults.push(request.url()));
  await page.goto(`${server}/paidup/${hash}`);
  await page.locator("h1").waitFor();
  await steps(page);
  await page.close();
  assert.deepEqual(faults, []);
}

const heading = (page, name) => page.getByRole("heading", { name }).first().waitFor();
const api = async (server, path) => (await fetch(`${server}/paidup/v1/${path}`)).json();
const row = (page, table, name) =>
  page.getByRole("group", { name: table }).getByRole("row").filter({ has: page.getByRole("rowheader", { name }) });

async function inspect(page, name) {
  await page.waitForFunction(() => [...document.querySelectorAll(".plot")].every((plot) => plot.firstChild));
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}.png`, fullPage: true });
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run());
  assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), [], name);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
}

const LOOKS = {
  light: {},
  dark: { colorScheme: "dark" },
  phone: { viewport: { width: 375, height: 700 } },
};

for (const [look, options] of Object.entries(LOOKS)) {
  test(`every page passes axe and fits: ${look}`, () =>
    visit(DEMO_URL, "", async (page) => {
      await inspect(page, `overview-${look}`);
      await page.getByRole("link", { name: "Beliefs", exact: true }).click();
      await heading(page, "Beliefs");
      await inspect(page, `beliefs-${look}`);
      await page.getByRole("link", { name: "lasts ten years" }).click();
      await heading(page, "Where each gate fired");
      await inspect(page, `belief-${look}`);
      await page.getByRole("link", { name: /^14\. / }).click();
      await heading(page, "Evidence given");
      await inspect(page, `turn-${look}`);
      await page.getByRole("link", { name: "Check an answer" }).click();
      await heading(page, "Check an answer");
      await inspect(page, `check-${look}`);
    }, options));
}

test("the overview shows the API's figures, filters them and exports them", () =>
  visit(DEMO_URL, "", async (page) => {
    const { decisions, gates } = await api(DEMO_URL, "comparison");
    assert.equal(await page.locator(".figure").first().textContent(), String(decisions));
    const missed = gates.threshold.refutations_missed.observed;
    assert.ok(missed > 0);
    await page.getByText(`would have missed ${missed} of the`).waitFor();
    assert.equal(await row(page, "The gates", /^threshold/).locator("td").first().innerText(), String(gates.threshold.audits));
    assert.match(await row(page, "The gates", /^agreement/).innerText(), /unavailable/);

    await page.getByLabel("Scope").fill("chat-1-0");
    await page.keyboard.press("Enter");
    await page.locator(".figure").first().getByText(/^2$/).waitFor();
    const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "CSV" }).click()]);
    assert.equal((await readFile(await file.path(), "utf8")).trim().split("\n").length, 3);

    await page.getByLabel("Time").selectOption("1h");
    await heading(page, "No claims match");
  }));

test("a belief can be found and read by keyboard alone", () =>
  visit(DEMO_URL, "", async (page) => {
    const tabTo = async (target) => {
      for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
        assert.ok(presses < 15, "it is out of reach");
        await page.keyboard.press("Tab");
      }
    };
    await tabTo(page.getByRole("link", { name: "Beliefs", exact: true }));
    await page.keyboard.press("Enter");
    await tabTo(page.getByLabel("Search"));
    await page.keyboard.type("HELMET\n");
    await page.getByRole("link", { name: "ten years" }).waitFor({ state: "detached" });
    await tabTo(page.getByRole("link", { name: "free helmet" }));
    await page.keyboard.press("Enter");
    await heading(page, "Receipts");
    await page.getByText("only repeats what the model said").waitFor();
    const fired = (gate) => row(page, "Where each gate fired", gate).getByRole("img", { name: /^fired/ }).count();
    assert.deepEqual([await fired(/^attribution/), await fired("threshold")], [16, 0]);
  }));

test("an empty ledger says what to do, and the paste box fills it", () =>
  visit(EMPTY_URL, "", async (page) => {
    await heading(page, "No claims yet");
    await inspect(page, "empty");
    await page.getByRole("link", { name: "paste an answer" }).click();
    await page.getByRole("button", { name: "Fill in an example" }).click();
    await page.getByRole("button", { name: "Check", exact: true }).click();
    await heading(page, "Evidence given");
    assert.deepEqual(await page.locator(".verdict .badge").allTextContents(), ["✓paid", "✕refuted", "?unpaid"]);
    assert.match(await page.locator(".verdict blockquote").nth(1).textContent(), /two years/);
    await inspect(page, "pasted");
    await page.getByRole("link", { name: "Overview" }).click();
    await heading(page, "The gates side by side");
    await inspect(page, "young");
  }));

test("markup stays text on every page, and offsets count code points", async () => {
  const claim = `The sign says ${MARKUP} in red.`;
  const id = `a/b?c#${MARKUP}`;
  const turn = {
    id,
    scope: MARKUP,
    model: MARKUP,
    question: MARKUP,
    answer: `The 🚲🚲 shop opens at nine. ${claim}`,
    evidence: [{ id: MARKUP, source: MARKUP, text: "The 🚲🚲 shop opens at nine." }],
  };
  const result = await (await fetch(`${EMPTY_URL}/paidup/v1/turns`, { method: "POST", body: JSON.stringify(turn) })).json();
  const pages = [
    `#/turn?${new URLSearchParams({ id })}`,
    `#/?${new URLSearchParams({ model: MARKUP, scope: MARKUP })}`,
    `#/beliefs?${new URLSearchParams({ scope: MARKUP })}`,
    `#/belief?id=${result.claims[1].belief}`,
    `#/belief?${new URLSearchParams({ id: MARKUP })}`,
  ];
  for (const hash of pages) {
    await visit(EMPTY_URL, hash, async (page) => {
      assert.equal(await page.locator("main img").count(), 0);
      assert.match(await page.locator("main").textContent(), /<img src=x|The sign says/, hash);
      assert.match(await page.title(), / · paidup$/);
    });
  }
  await visit(EMPTY_URL, pages[0], async (page) => {
    const marked = await page.locator(".claim").evaluateAll((all) => all.map((it) => it.firstChild.data));
    assert.deepEqual(marked, ["The 🚲🚲 shop opens at nine.", claim]);
  });
});

test("a refusal asks for a key, and a dead server is named", () =>
  visit(DEMO_URL, "#/check", async (page) => {
    await page.route("**/v1/**", (route) =>
      route.request().headers()["x-paidup-key"] === "pk_1"
        ? route.continue()
        : route.fulfill({ status: 401, json: { detail: "this route needs a key" } }),
    );
    await page.getByRole("link", { name: "Overview" }).click();
    await heading(page, "Enter a key");
    await inspect(page, "key");
    await page.getByLabel("Key").fill("pk_1");
    await page.keyboard.press("Enter");
    await heading(page, "The gates side by side");

    await page.route("**/v1/**", (route) => route.abort());
    await page.getByRole("button", { name: "Refresh" }).click();
    await heading(page, "did not answer");
  }));

test("the page has a content security policy, with or without its slash", async () => {
  const response = await fetch(`${DEMO_URL}/paidup`);
  assert.equal(response.url, `${DEMO_URL}/paidup/`);
  assert.match(response.headers.get("content-security-policy"), /^default-src 'none'/);
});
