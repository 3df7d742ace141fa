/** Checks that any page of the dashboard must pass, and a crawl that finds them all. */

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { DESKTOP, PHONE } from "./browser.js";

/** How many links of each sort are followed. Filters and turns make for endless addresses. */
const SAMPLES = 3;

/** The fields whose value chooses a view, rather than what is in it. */
const VIEWS = ["as", "by", "only"];

/** Fetches a page from within the browser, and tells what it holds. */
function inspect(page: Page, address: string) {
  return page.evaluate(async (address) => {
    const response = await fetch(address, { headers: { accept: "text/html" } });
    const isPage = !response.headers.has("content-disposition");
    const text = await response.text();
    const found = new DOMParser().parseFromString(isPage ? text : "", "text/html");
    const links = [...found.querySelectorAll("a[href^='/'], a[href^='#'], a[href^='?']")];
    return {
      status: response.status,
      isPage,
      isEmpty: found.querySelector(":is(main, #results) > .empty") !== null,
      markup: found.querySelector("main :is(script, img, b, i:not([class]))")?.outerHTML,
      ids: [...found.querySelectorAll("[id]")].map((it) => it.id),
      links: links.map((link) => ({
        href: link.getAttribute("href") ?? "",
        isFigure: link.closest(".figures tbody, .ranking, .heatmap, .columns") !== null,
      })),
    };
  }, address);
}

/** A path without its ids. */
function kindOf({ pathname }: URL): string {
  return pathname.replace(/^(\/(?:sessions|projects|memories))\/(?!new$)[^/]+/, "$1/ID");
}

/** Where a link leads, and which fields it changes. */
function sortOf(from: URL, to: URL): string {
  const changed = [...to.searchParams].filter(([name, it]) => from.searchParams.get(name) !== it);
  const fields = changed.map(([name, value]) => (VIEWS.includes(name) ? name + value : name));
  return [kindOf(to), ...fields.sort(), to.hash.replace(/\d+/, "")].join(" ");
}

/**
 * Follows links of every sort. Each must lead to a page that has its anchor and no stored markup,
 * and one from a figure to a page that is not empty. Gives an address of each kind of page.
 */
export async function crawl(page: Page, starts: string[]): Promise<Map<string, string>> {
  const [kinds, followed] = [new Map<string, string>(), new Map<string, Set<string>>()];
  const waiting = starts.map((it) => ({ to: new URL(it, page.url()), from: "", isFigure: false }));
  for (const { to, from, isFigure } of waiting) {
    const [found, link] = [await inspect(page, to.href), `${to} on ${from}`];
    assert.deepEqual([found.status, found.markup], [200, undefined], link);
    assert.ok(!to.hash || found.ids.includes(to.hash.slice(1)), `no anchor: ${link}`);
    assert.ok(!(isFigure && found.isEmpty), `nothing at ${link}`);
    if (found.isPage && !kinds.has(kindOf(to))) kinds.set(kindOf(to), to.href);
    for (const { href, isFigure } of found.links) {
      if (href.startsWith("#")) {
        assert.ok(found.ids.includes(href.slice(1)), `no anchor: ${href} on ${to}`);
        continue;
      }
      const next = new URL(href, to);
      const same = followed.get(sortOf(to, next)) ?? new Set();
      if (same.has(next.href) || same.size >= (next.search ? 1 : SAMPLES)) continue;
      followed.set(sortOf(to, next), same.add(next.href));
      waiting.push({ to: next, from: to.href, isFigure });
    }
  }
  return kinds;
}

/** Fails unless each control that can be seen takes the focus in its turn, and shows that it has it. */
export async function assertKeyboardReaches(page: Page): Promise<void> {
  await page.keyboard.press("Tab");
  const unreached = await page.evaluate(() =>
    [...document.querySelectorAll<HTMLElement>("a, button, input, select, textarea, summary")]
      .filter((control) => control.checkVisibility() && !control.matches(":disabled"))
      .filter((control) => {
        control.focus({ preventScroll: true });
        const isShown = getComputedStyle(control).outlineStyle !== "none";
        return document.activeElement !== control || control.tabIndex > 0 || !isShown;
      })
      .map((control) => control.outerHTML),
  );
  assert.equal(unreached.length, 0, `${page.url()}: ${unreached[0]}`);
}

/** Fails if, on a phone, the page or a table of figures would have to be scrolled sideways. */
export async function assertFitsPhone(page: Page): Promise<void> {
  await page.setViewportSize(PHONE);
  const wide = await page.evaluate(() =>
    [...document.querySelectorAll("html, .scroll:has(> .figures)")]
      .filter((it) => it.scrollWidth > it.clientWidth)
      .map((it) => it.querySelector("thead")?.textContent ?? it.tagName),
  );
  await page.setViewportSize(DESKTOP);
  assert.equal(wide.length, 0, `${page.url()} is too wide: ${wide}`);
}
