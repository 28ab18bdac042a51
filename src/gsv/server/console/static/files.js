// Selecting files, and the buttons and dialogs that act on them.

import "./page.js";
import "./uploads.js";
import { fetchPage } from "./requests.js";
import { onClick } from "./widgets.js";

const NAMED = 5;
const main = document.getElementById("main");
const all = (selector) => [...document.querySelectorAll(selector)];
const ticked = () => all(".tick:checked");
const nameOf = (tick) => tick.value.split("/").pop();
let anchor; // the last box that was clicked, from which Shift extends

function showChoice() {
  const chosen = ticked();
  const applies = {
    one: chosen.length === 1,
    open: chosen.some((tick) => tick.dataset.agents === "open"),
    hidden: chosen.some((tick) => tick.dataset.agents === "hidden"),
  };
  for (const control of all("[data-when]")) control.hidden = !applies[control.dataset.when];
  const bar = document.getElementById("chosen");
  if (!bar) return;
  bar.hidden = !chosen.length;
  bar.querySelector("[data-count]").textContent = `${chosen.length} selected`;
  const every = document.getElementById("tick-all");
  every.checked = chosen.length === all(".tick").length;
  every.indeterminate = chosen.length > 0 && !every.checked;
}

function tickAll(isOn) {
  for (const tick of all(".files .tick")) tick.checked = isOn;
  showChoice();
}

document.addEventListener("click", ({ target, shiftKey }) => {
  if (target.id === "tick-all") tickAll(target.checked);
  if (!target.matches(".tick")) return;
  const ticks = all(".tick");
  const [from, to] = [ticks.indexOf(anchor), ticks.indexOf(target)].sort((one, other) => one - other);
  if (shiftKey && from >= 0) for (const tick of ticks.slice(from, to + 1)) tick.checked = target.checked;
  anchor = target;
  showChoice();
});

// The buttons come after the rows, so keys save the way through a hundred of them.
document.addEventListener("keydown", (event) => {
  if (!event.target.closest(".files") || !ticked().length) return;
  const button = { F2: "[data-opens=rename]", Delete: "[data-opens=delete]" }[event.key];
  if (button) document.querySelector(`${button}:not([hidden])`)?.click();
  else if (event.key === "Escape") tickAll(false);
  else if (event.key === "Enter" && event.target.matches("input")) {
    event.preventDefault();
    document.querySelector("#chosen > button:not([hidden])").focus();
  }
});

document.addEventListener(
  "formdata",
  ({ target, formData }) => {
    if (target.matches("[data-chosen]")) for (const tick of ticked()) formData.append("path", tick.value);
  },
  true,
);

document.addEventListener("done", ({ target, detail }) => {
  if (detail.go || !target.matches("[data-chosen]")) return;
  tickAll(false);
  main.focus({ preventScroll: true }); // the button that had it is hidden now
});

async function enter(chooser, path) {
  const page = await fetchPage(`/files/folders?${new URLSearchParams({ path })}`);
  chooser.replaceChildren(...page.body.children);
  chooser.querySelector("b").focus();
}

onClick("[data-opens]", async (button) => {
  const form = document.getElementById(button.dataset.opens).querySelector("[data-chosen]");
  if (!form) return;
  const chosen = ticked();
  const names = chosen.slice(0, NAMED).map(nameOf).join("\n");
  form.querySelector("[data-names]").textContent = names + (chosen.length > NAMED ? `\nand ${chosen.length - NAMED} more` : "");
  const field = form.querySelector("[name=name]");
  if (field) {
    field.value = names;
    const dot = chosen[0].dataset.kind === "dir" ? -1 : names.lastIndexOf(".");
    field.setSelectionRange(0, dot > 0 ? dot : names.length);
  }
  const chooser = form.querySelector(".chooser");
  if (chooser) await enter(chooser, chooser.dataset.folder);
});

onClick("[data-enters]", (button) => enter(button.closest(".chooser"), button.dataset.enters));

// submit() passes over forms.js, so the browser itself saves the answer as it arrives.
onClick("[data-downloads]", (button) => button.form.submit());

document.addEventListener("refreshed", showChoice);
addEventListener("pageshow", showChoice);
showChoice();
