// Search as you type, and the keyboard. Every page also works without this file.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const search = one("#search");
const project = one("#project");
const TYPING_PAUSE = 120;
let timer, request, shownFilters, afterG;

function fields() {
  return [...new FormData(search)].filter(([, value]) => value);
}

function filters() {
  return String(fields().filter(([name]) => name !== "q"));
}

async function refresh() {
  request?.abort();
  const { signal } = (request = new AbortController());
  const address = `${search.action}?${new URLSearchParams(fields())}`;
  const wanted = filters();
  const headers = wanted === shownFilters ? { "X-Typing": "1" } : {};
  let trouble = "";
  try {
    const response = await fetch(address, { headers, signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok) {
      swapIn(page);
      shownFilters = wanted;
      history.replaceState(null, "", address);
    } else {
      trouble = page.body.querySelector("[role=alert], h1")?.textContent ?? response.statusText;
    }
  } catch {
    if (signal.aborted) return;
    trouble = "No answer. Is cxp ui still running?";
  }
  Object.assign(one("#trouble"), { textContent: trouble, hidden: !trouble });
}

function swapIn(page) {
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    const inUse = fresh.id === "choices" && old.contains(document.activeElement);
    if (!inUse) old.replaceWith(fresh);
  }
}

function move(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  const visible = items.filter((item) => !item.closest("details:not([open])"));
  const next = visible[visible.indexOf(document.activeElement.closest("[data-item]")) + step];
  if (!next) return step < 0 && one("#q")?.focus();
  (next.hasAttribute("tabindex") ? next : one("[data-open]", next)).focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
}

function cancel() {
  // Esc never throws away what was typed.
  if (!one(".editor.touched") && !one("#keys:popover-open")) one("[data-cancel]")?.click();
}

// What a key does outside a field, if anything.
function command(key, target) {
  if (afterG) return () => one(`[data-go="${CSS.escape(key)}"]`)?.click();
  const subject = target.closest("[data-item]") ?? one("[data-subject]");
  const control = subject && one(`[data-key="${CSS.escape(key)}"]`, subject);
  if (control) return () => control.click();
  if (key === "Enter" && target === subject) return () => one("[data-open]", subject).click();
  return {
    j: () => move(1),
    k: () => move(-1),
    "/": () => (search ? one("#q").select() : location.assign(`${one("[data-go=m]").href}#q`)),
    "?": () => one("#keys").togglePopover(),
  }[key];
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const modified = event.ctrlKey || event.metaKey;
  // A key that is held down must not approve the whole queue.
  if (event.isComposing || (event.repeat && !["j", "k"].includes(key))) return;
  const inField = target.matches("input, textarea, select");
  let action;
  if (key === "Enter" && modified && one("[data-confirm]")) action = () => one("[data-confirm]").click();
  else if (key === "ArrowDown" && target.id === "q") action = () => move(1);
  else if (key === "Escape" && inField) action = () => target.blur();
  else if (key === "Escape") cancel();
  else if (!inField && !modified && !event.altKey) action = command(key, target);
  afterG = key === "g" && !inField && !action;
  if (action) {
    event.preventDefault();
    action();
  }
});

project.addEventListener("change", () => {
  const query = new URLSearchParams(search ? fields() : []);
  query.set("project", project.elements.project.value);
  location.assign(`${project.action}?${query}`);
});

one(".editor")?.addEventListener("input", (event) => event.currentTarget.classList.add("touched"));

if (search) {
  shownFilters = filters();
  search.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE);
  });
  search.addEventListener("submit", (event) => {
    event.preventDefault();
    clearTimeout(timer);
    refresh();
  });
}

// A reload should not announce the last action again.
const here = new URL(location);
if (here.searchParams.has("done")) {
  here.searchParams.delete("done");
  history.replaceState(null, "", here);
}
