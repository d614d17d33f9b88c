// Keys, copying, the theme and live pages. Every page and form works without this file.
"use strict";

const root = document.documentElement;
/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

if (localStorage.scheme) root.dataset.scheme = localStorage.scheme;

function switchTheme() {
  const dark = root.dataset.scheme ? root.dataset.scheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.scheme = root.dataset.scheme = dark ? "light" : "dark";
}

/** @param {HTMLElement} button */
async function copy(button) {
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(text); // the clipboard needs HTTPS or localhost
  }
}

/** Asks for a note before a button's form is sent. @param {HTMLButtonElement} button */
function ask(button) {
  const note = Object.assign(document.createElement("input"), { name: "note", placeholder: button.dataset.ask, ariaLabel: button.dataset.ask });
  const save = Object.assign(document.createElement("button"), { name: button.name, value: button.value, textContent: "Save" });
  button.form.prepend(note, save); // Enter presses a form's first button
  note.focus();
}

addEventListener("click", (event) => {
  const target = event.target;
  if (target.matches("[data-theme]")) switchTheme();
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-all]")) all("[name=id]").forEach((box) => (box.checked = target.checked));
  if (target.matches("[data-ask]") && !target.form.elements.note) {
    event.preventDefault();
    ask(target);
  }
  if (target.matches("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back(); // which keeps what was typed
  }
});

addEventListener("change", (event) => {
  if (event.target.matches(".filters select")) event.target.form.requestSubmit();
});

addEventListener("toggle", (event) => {
  if (event.target.open && event.target.matches(".decide details")) event.target.querySelector("textarea, input")?.focus();
}, true);

addEventListener("submit", (event) => {
  if (event.submitter?.matches("[data-slow]")) event.submitter.ariaBusy = "true";
  const place = all("[data-item]").indexOf(event.target.closest("[data-item]"));
  if (place >= 0 && location.pathname === "/inbox") sessionStorage.place = place;
});

// A decision in bulk takes along what was edited in each change.
addEventListener("formdata", (event) => {
  if (!event.target.matches("#bulk")) return;
  for (const id of event.formData.getAll("id")) {
    for (const [name, value] of new FormData(document.getElementById("approve-" + id))) event.formData.set(name + "." + id, value);
  }
}, true);

addEventListener("keydown", (event) => {
  const target = event.target, item = target.closest("[data-item]"), items = all("[data-item]");
  if (event.key === "Escape" && item) {
    target.closest("details")?.removeAttribute("open");
    item.focus();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) target.form.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("textarea, select, input:not([type=checkbox])")) return;
  const step = { j: 1, k: -1 }[event.key];
  const key = event.key === "Enter" && target === item ? "o" : event.key;
  const control = item && all("[data-key]", item).find((element) => element.dataset.key === key);
  if (step) (items[items.indexOf(item) + step] ?? item ?? items[0])?.focus();
  else if (key === "/" && all("[type=search]").length) all("[type=search]")[0].focus();
  else if (control && !event.repeat) control.click();
  else return;
  event.preventDefault();
});

// A check is backtested at each pause in typing. A newer try ends the one before it.
let backtesting = new AbortController();
addEventListener("input", (event) => {
  const form = event.target.closest("[data-backtest]");
  if (!form || !["for", "tool", "forbid"].includes(event.target.name)) return;
  backtesting.abort();
  const { signal } = (backtesting = new AbortController());
  setTimeout(async () => {
    const shown = document.getElementById("backtest");
    try {
      const reply = await fetch("/checks/backtest?" + new URLSearchParams(new FormData(form)), { signal });
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("backtest");
      shown.replaceChildren(...fresh.childNodes);
    } catch {
      if (!signal.aborted) shown.textContent = "The backtest failed. Reload the page.";
    }
  }, 250);
});

// A live part is fetched again, unless someone is reading or working in it.
async function refresh() {
  const part = document.querySelector("[data-live]");
  if (!part) return;
  const idle = () => !document.hidden && document.getElementById("following")?.checked !== false &&
    !part.matches(":focus-within") && getSelection().isCollapsed;
  try {
    if (idle()) {
      const reply = await fetch(location.href);
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("live");
      if (reply.ok && !fresh) location.reload();
      else if (fresh && idle() && !fresh.isEqualNode(part)) part.replaceWith(fresh);
    }
  } catch {
    // The server may be restarting.
  }
  setTimeout(refresh, 2000);
}

addEventListener("DOMContentLoaded", () => {
  setTimeout(refresh, 2000);
  const address = new URL(location.href), items = all("[data-item]"), tab = document.querySelector(".side [aria-current]");
  if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - 120;
  if (address.searchParams.has("done")) {
    if (sessionStorage.place) items[Math.min(sessionStorage.place, items.length - 1)]?.focus();
    address.searchParams.delete("done");
    history.replaceState(null, "", address);
  }
  delete sessionStorage.place;
});

addEventListener("pageshow", () => all("[aria-busy]").forEach((button) => (button.ariaBusy = null)));
