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

/**
 * Moves the focus to the next or the previous result or prompt.
 * @param {1 | -1} step
 */
function move(step) {
  const stops = [...document.querySelectorAll("a.lead, .turn.user .stamp a")];
  const stop = stops[stops.indexOf(document.activeElement ?? root) + step];
  if (stop instanceof HTMLElement) stop.focus();
}

function search() {
  const box = document.querySelector("input[type=search]");
  if (box instanceof HTMLInputElement) box.focus();
  else location.assign("/search");
}

/** @param {Element | null} except */
function closePopovers(except) {
  for (const open of document.querySelectorAll(".popover[open]")) {
    if (!open.contains(except)) open.removeAttribute("open");
  }
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": search,
  j: () => move(1),
  k: () => move(-1),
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
});

// On a narrow screen the menu scrolls sideways, and the current page may lie past its edge.
addEventListener("DOMContentLoaded", () => {
  const current = document.querySelector(".menu [aria-current]");
  if (current instanceof HTMLElement) current.parentElement?.scrollTo(current.offsetLeft - 100, 0);
});
