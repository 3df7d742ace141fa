
// What the pages about memory gain from a script: drafts that outlive a page, and selecting many.
{
  /** Drafts stay in this tab, each under its form's address, until they are saved or given up. */
  const DRAFT = `draft ${location.pathname}${location.search}`;
  const SENT = "sent";

  /** @param {HTMLFormElement} form */
  const keepDraft = (form) => {
    sessionStorage.setItem(DRAFT, JSON.stringify(Object.fromEntries(new FormData(form))));
  };

  /** @param {HTMLFormElement} form */
  const restoreDraft = (form) => {
    const kept = sessionStorage.getItem(DRAFT);
    if (!kept) return;
    /** @type {Record<string, string>} */
    const draft = JSON.parse(kept);
    for (const field of form.querySelectorAll("[name]")) {
      const input = /** @type {HTMLInputElement} */ (field);
      if (input.matches("[type=radio], [type=checkbox]")) {
        input.checked = draft[input.name] === input.value;
      } else input.value = draft[input.name] ?? "";
    }
    form.dataset.chosen = "";
    form.querySelector(".restored")?.removeAttribute("hidden");
  };

  /**
   * Chooses the audience that is usual for the kind and the project, until the user has chosen one.
   * That of a memory which exists is only ever narrowed.
   * @param {HTMLFormElement} form
   */
  const suggestAudience = (form) => {
    const radios = [...form.querySelectorAll("input")].filter((it) => it.name === "audience");
    const usual = [...form.querySelectorAll("option:checked")].map((it) =>
      it.getAttribute("data-audience"),
    );
    const isNew = location.pathname.endsWith("/new");
    const narrowest = radios.findLast(
      (it) => usual.includes(it.value) || (!isNew && it.defaultChecked),
    );
    if (narrowest && form.dataset.chosen === undefined) narrowest.checked = true;
  };

  const boxes = () => [...document.querySelectorAll("input")].filter((it) => it.name === "id");

  const countSelected = () => {
    const [all, label] = document.querySelectorAll("#select-all, #selected");
    if (!(all instanceof HTMLInputElement) || !label) return;
    const selected = boxes().filter((it) => it.checked).length;
    all.checked = selected === boxes().length;
    all.indeterminate = selected > 0 && !all.checked;
    label.textContent = selected ? `${selected} selected` : "Select all";
  };

  /** @type {HTMLInputElement | undefined} */
  let lastTicked;

  addEventListener("DOMContentLoaded", () => {
    // Only a receipt shows that the form which was sent has been saved.
    if (document.querySelector(".receipt")) sessionStorage.removeItem(sessionStorage[SENT] ?? "");
    const form = document.querySelector("form[data-draft]");
    if (!(form instanceof HTMLFormElement)) return;
    sessionStorage.removeItem(SENT);
    if (!form.dataset.draft) return restoreDraft(form);
    form.dataset.chosen = "";
    keepDraft(form);
  });

  addEventListener("input", ({ target }) => {
    const form = target instanceof Element ? target.closest("form[data-draft]") : null;
    if (!(form instanceof HTMLFormElement) || !(target instanceof Element)) return;
    if (target.matches("[name=audience]")) form.dataset.chosen = "";
    if (target.matches("[name=kind], [name=project]")) suggestAudience(form);
    keepDraft(form);
  });

  addEventListener("submit", ({ target }) => {
    if (!(target instanceof HTMLFormElement)) return;
    if (target.matches("[action='/sign-out']")) sessionStorage.clear();
    else if (target.querySelector("[name=text]")) sessionStorage.setItem(SENT, DRAFT);
    else sessionStorage.removeItem(SENT);
  });

  addEventListener("click", ({ target, shiftKey }) => {
    if (!(target instanceof HTMLElement)) return;
    if (target.matches(".editor .cancel, .restored button")) sessionStorage.removeItem(DRAFT);
    if (target.matches(".restored button")) location.assign(location.pathname + location.search);
    if (!(target instanceof HTMLInputElement)) return;
    const all = boxes();
    if (target.id === "select-all") {
      for (const box of all) box.checked = target.checked;
    } else if (all.includes(target)) {
      const [from, to] = [all.indexOf(lastTicked ?? target), all.indexOf(target)];
      const range = all.slice(Math.min(from, to), Math.max(from, to));
      for (const box of shiftKey && from >= 0 ? range : []) box.checked = target.checked;
      lastTicked = target;
    }
    countSelected();
  });

  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey) return;
    const isTyping = target.matches("textarea, select, input:not([type=checkbox])");
    if (key === "Enter" && target.matches(".bulk [name=tags]")) {
      target.parentElement?.querySelector("button")?.click();
    } else if (key === "x" && !isTyping) {
      target.closest(".selectable > li")?.querySelector("input")?.click();
    } else if (key === "a" && !isTyping) {
      document.getElementById("select-all")?.focus();
    }
  });
}
