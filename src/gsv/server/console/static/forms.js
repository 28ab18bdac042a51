// Forms are sent in the background, so a refusal shows beside what was typed and loses none of it.

import "./approvals.js";
import { post } from "./requests.js";
import { toast } from "./widgets.js";

const edited = new WeakSet();
const savedAgain = new WeakSet(); // during a save, whose answer has the version that the next one needs
const LEAVING_MS = 10_000; // after that, the page was not left: the person chose to stay, or it was a download
let leftAt = -Infinity;

export const mayMoveOn = () => performance.now() - leftAt < LEAVING_MS || Boolean(document.querySelector("form[aria-busy]"));
export const isInUse = (form) => edited.has(form) || form.matches("[aria-busy], [data-finished]");
export const hasUnsavedEdits = () => [...document.querySelectorAll("form[data-edits]")].some((form) => edited.has(form));

// The built-in reset() would also flatten the form's output into plain text.
export function resetFields(form) {
  for (const field of form.querySelectorAll("input, textarea")) {
    if (["checkbox", "radio"].includes(field.type)) field.checked = field.defaultChecked;
    else if (field.value !== field.defaultValue) field.value = field.defaultValue;
  }
  for (const option of form.querySelectorAll("option")) option.selected = option.defaultSelected;
}

// A link to where a refusal is mended, or a button that sends the form again with one more field.
function offer(form, submitter, { label, href, option }) {
  if (href) return Object.assign(document.createElement("a"), { textContent: label, href });
  const button = Object.assign(document.createElement("button"), { textContent: label, type: "button" });
  button.onclick = () => form.ariaBusy || send(form, submitter, option);
  return button;
}

export function tell(form, text, remedy, submitter) {
  const output = form.querySelector("output");
  const offered = remedy ? [" ", offer(form, submitter, remedy)] : [];
  if (!output) return text && toast(text, true, ...offered);
  output.classList.toggle("failure", Boolean(text));
  output.replaceChildren(...(text ? [text, ...offered] : []));
  if (text) output.scrollIntoView({ block: "nearest" });
}

// A secret is on show in the dialog, and sending the form again would make another.
function finish(form) {
  form.toggleAttribute("data-finished", true);
  form.querySelector("output button").focus();
  const startAfresh = () => {
    form.removeAttribute("data-finished");
    resetFields(form);
  };
  form.closest("dialog").addEventListener("close", startAfresh, { once: true });
}

function obey(form, answer) {
  if (form.matches("[data-stays]")) answer.go = ""; // it belongs to another page, which would move on
  tell(form, "");
  if (answer.html) {
    form.querySelector("output").innerHTML = answer.html; // from the kernel's templates
    if (answer.once) finish(form);
  } else {
    form.closest("dialog")?.close();
    if (!form.matches("[data-edits], [data-keep]")) resetFields(form);
  }
  for (const [name, value] of Object.entries(answer.fields ?? {})) form.elements[name].value = value;
  form.dispatchEvent(new CustomEvent("done", { bubbles: true, detail: answer }));
  if (answer.go) {
    sessionStorage.setItem("toast", answer.say);
    leftAt = performance.now();
    location.assign(answer.go);
  } else if (answer.say) {
    toast(answer.say);
  }
}

async function send(form, submitter, option) {
  const wasEdited = edited.delete(form);
  form.ariaBusy = "true";
  try {
    const url = submitter?.getAttribute("formaction") ?? form.action;
    const fields = new FormData(form, submitter);
    if (option) fields.set(option, "1");
    const answer = await post(url, fields);
    form.ariaBusy = null;
    const isOutdated = savedAgain.delete(form) && edited.has(form);
    obey(form, isOutdated ? { fields: answer.fields } : answer);
    if (isOutdated) form.requestSubmit();
  } catch (error) {
    form.ariaBusy = null;
    savedAgain.delete(form);
    if (wasEdited) edited.add(form);
    tell(form, error.message, error.remedy, submitter);
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy && form.matches("[data-edits]")) savedAgain.add(form);
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.matches("[aria-busy], [data-finished]") || (question && !confirm(question))) return;
  send(form, event.submitter);
});

document.addEventListener("input", (event) => event.target.form && edited.add(event.target.form));

document.addEventListener("keydown", (event) => {
  const form = event.target.form;
  if ((event.ctrlKey || event.metaKey) && event.key === "s" && form?.matches("[data-edits]")) {
    event.preventDefault();
    form.requestSubmit();
  }
});

addEventListener("beforeunload", (event) => hasUnsavedEdits() && event.preventDefault());

const carried = sessionStorage.getItem("toast");
sessionStorage.removeItem("toast");
if (carried) toast(carried);
