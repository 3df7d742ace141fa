// What pages gain from a script: a theme, live filters, copying, and a few keys.

/** How long typing must pause before a search is made, in milliseconds. */
const PAUSE = 120;

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
  root.dataset.theme = next === usual ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
}

let asking = new AbortController();

/**
 * Shows the results that a form asks for, and puts their address in the browser's bar.
 * @param {HTMLFormElement} form
 */
async function refresh(form) {
  asking.abort();
  if (!form.checkValidity()) return;
  asking = new AbortController();
  const { signal } = asking;
  const url = new URL(location.pathname, location.href);
  for (const [name, value] of new FormData(form)) {
    if (value) url.searchParams.set(name, String(value));
  }
  await new Promise((wake) => setTimeout(wake, PAUSE));
  try {
    const response = await fetch(url, { signal, headers: { accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) return location.assign(url);
    for (const part of ["#results", ".title", ".menu nav"]) {
      document
        .querySelector(part)
        ?.replaceChildren(...(page.querySelector(part)?.childNodes ?? []));
    }
    history.replaceState(null, "", url);
  } catch {
    // The browser explains a server that has gone better than this script could.
    if (!signal.aborted) location.assign(url);
  }
}

/**
 * Copies an element's text. Without HTTPS or loopback it can only be selected.
 * @param {HTMLElement} button
 */
async function copy(button) {
  const source = document.getElementById(button.dataset.copy ?? "");
  if (!source) return;
  getSelection()?.selectAllChildren(source);
  if (!isSecureContext) return;
  await navigator.clipboard.writeText(source.textContent ?? "");
  button.textContent = "Copied";
}

/** @param {Element} element */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** How far down the window the text that is being read begins. */
function readingLine() {
  const toolbar = document.querySelector(".toolbar")?.getBoundingClientRect();
  return toolbar && toolbar.top <= 0 ? toolbar.bottom : 0;
}

/**
 * Moves the focus to the next or the previous result, prompt or page. It goes on from what has the
 * focus or was linked to, unless the reader has scrolled away from that.
 * @param {1 | -1} step
 */
function move(step) {
  const stops = [...document.querySelectorAll("a.lead, .turn.user .stamp a, a[rel=prev], a[rel=next]")];
  const origin = [
    document.activeElement?.closest(".turn, .gap, .pager a, .rows > li, tr, .lead"),
    document.querySelector(".turn:target") ?? document.querySelector(".cited"),
  ].find((it) => it && isInView(it));
  const line = readingLine();
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const ahead = stops.filter((stop) => {
    if (!stop.checkVisibility()) return false;
    if (origin) return origin.compareDocumentPosition(stop) === side;
    return (stop.getBoundingClientRect().top - line) * step > 0;
  });
  const stop = ahead.at(step > 0 ? 0 : -1);
  if (!(stop instanceof HTMLElement)) return;
  stop.focus();
  stop.closest(".turn")?.scrollIntoView();
}

/**
 * Makes a link to another view of a session open at the turn that is being read.
 * @param {HTMLAnchorElement} link
 */
function keepPlace(link) {
  const line = readingLine();
  const turns = [...document.querySelectorAll(".turn")];
  const turn = turns.find((it) => it.getBoundingClientRect().bottom > line);
  const cited = document.querySelector(".cited");
  if (!turn || !line || (cited && isInView(cited))) return;
  const url = new URL(link.href);
  url.searchParams.delete("turn");
  url.searchParams.set("from", turn.id.slice(1));
  url.hash = "";
  link.href = url.href;
}

function search() {
  const box = document.querySelector("input[type=search]");
  if (box instanceof HTMLInputElement) box.focus();
  else location.assign("/search");
}

/** @param {Element | null} except */
function closePopovers(except) {
  for (const open of document.querySelectorAll(".popover[open]")) {
    if (open.contains(except)) continue;
    if (open.contains(document.activeElement)) open.querySelector("summary")?.focus();
    open.removeAttribute("open");
  }
}

/** @param {string} key */
function followLinkOf(key) {
  const link = document.querySelector(`a[data-key="${key}"]`);
  if (link instanceof HTMLElement) link.click();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": search,
  j: () => move(1),
  k: () => move(-1),
  n: () => followLinkOf("n"),
  N: () => followLinkOf("N"),
  Escape: () => closePopovers(null),
};

addEventListener("keydown", (event) => {
  const { target, key } = event;
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  let act = modified ? undefined : KEYS[key];
  if (target instanceof HTMLTextAreaElement) {
    act = modified && key === "Enter" ? () => target.form?.requestSubmit() : undefined;
  } else if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    act = key === "ArrowDown" && target.type === "search" ? () => move(1) : undefined;
  }
  if (!act) return;
  event.preventDefault();
  act();
});

addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("form[data-live]") : null;
  if (form instanceof HTMLFormElement) void refresh(form);
});

addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  closePopovers(target);
  if (target.id === "theme") switchTheme();
  if (target.dataset.copy) void copy(target);
  if (target instanceof HTMLAnchorElement && "keepsPlace" in target.dataset) keepPlace(target);
});

addEventListener("DOMContentLoaded", () => {
  // On a narrow screen the menu scrolls sideways, and the current page may lie past its edge.
  const current = document.querySelector(".menu [aria-current]");
  if (current instanceof HTMLElement) current.parentElement?.scrollTo(current.offsetLeft - 100, 0);

  // Typing should go on from the end of a query, not from its start.
  const box = document.querySelector("[type=search][autofocus]");
  if (box instanceof HTMLInputElement) box.setSelectionRange(box.value.length, box.value.length);

  // The server is never sent the part of an address that names a place on the page.
  const next = document.querySelector("[action='/sign-in'] [name=next]");
  if (next instanceof HTMLInputElement && next.value && !next.value.includes("#")) {
    next.value += location.hash;
  }
});

// A citation may lack its anchor, and a match may lie far down a long turn.
addEventListener("load", () => {
  const [arrival] = performance.getEntriesByType("navigation");
  if (!(arrival instanceof PerformanceNavigationTiming) || arrival.type !== "navigate") return;
  requestAnimationFrame(() => {
    if (!location.hash) document.querySelector(".cited")?.scrollIntoView();
    document.querySelector(".cited mark")?.scrollIntoView({ block: "nearest" });
  });
});
