// The message box: its text, its attachments and its keys.

import { keepFiles, keepText, keptFiles, keptText } from "./stash.js";
import { onClick } from "./widgets.js";

const form = document.getElementById("composer");
const box = form.elements.message;
const picker = document.getElementById("picker");
const key = `${form.dataset.person} ${form.action}`;
const hasKeyboard = matchMedia("(pointer: fine)").matches;
let files = [];
let sent = { text: "", files: [] };

function setText(text) {
  if (box.value !== text) box.value = text;
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
  keepText(key, text);
}

function setFiles(chosen) {
  files = chosen;
  const chips = files.map((file) => {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: file.name });
    button.ariaLabel = `Remove ${file.name}`;
    button.onclick = () => setFiles(files.filter((each) => each !== file));
    const chip = document.createElement("li");
    chip.append(button);
    return chip;
  });
  document.getElementById("attached").replaceChildren(...chips);
  return keepFiles(key, files);
}

function takeFiles(event, transfer) {
  if (!transfer.files.length) return;
  event.preventDefault();
  setFiles([...files, ...transfer.files]);
}

export function addText(text) {
  setText(box.value ? `${box.value} ${text}` : text);
  box.focus();
}

onClick("#attach", () => picker.click());
picker.onchange = (event) => {
  takeFiles(event, picker);
  picker.value = "";
};
box.onpaste = (event) => event.clipboardData.types.includes("text/plain") || takeFiles(event, event.clipboardData);
document.ondrop = (event) => takeFiles(event, event.dataTransfer);
document.ondragover = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
box.oninput = () => setText(box.value);

box.addEventListener("keydown", (event) => {
  const sends = (hasKeyboard && !event.shiftKey) || event.ctrlKey || event.metaKey;
  if (event.key !== "Enter" || event.isComposing || !sends) return;
  event.preventDefault();
  if (box.value.trim() || files.length) form.requestSubmit();
});

form.addEventListener("formdata", ({ formData }) => {
  sent = { text: box.value, files };
  for (const file of files) formData.append("files", file);
});

// Only what was sent is cleared: the next message may already be under way.
form.addEventListener("done", () => {
  setText(box.value.startsWith(sent.text) ? box.value.slice(sent.text.length) : box.value);
  setFiles(files.filter((file) => !sent.files.includes(file)));
});

setText(box.value || keptText(key));
if (hasKeyboard) box.focus();
keptFiles(key).then((kept) => kept.length && setFiles([...kept, ...files]));
