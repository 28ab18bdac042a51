// Uploads of any number of files and folders, picked or dropped, in requests that the kernel takes.

import { resetFields } from "./forms.js";
import { post } from "./requests.js";
import { toast } from "./widgets.js";

const MOST_FILE_BYTES = 64 * 2 ** 20;
const BATCH_BYTES = 16 * 2 ** 20;
const BATCH_FILES = 200;
const dialog = document.getElementById("upload");
const form = dialog?.querySelector("form");
let waiting = []; // each has a `path`, and a `file` unless it is an empty folder
let sent = 0;

const counted = (count) => `${count.toLocaleString()} ${count === 1 ? "item" : "items"}`;
const report = (text) => (document.getElementById("progress").textContent = text);
const announce = () => form.dispatchEvent(new CustomEvent("done", { bubbles: true, detail: {} }));

async function* inside(entry) {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) return yield { path, file: await new Promise((...settle) => entry.file(...settle)) };
  const reader = entry.createReader();
  let isEmpty = true;
  // Each call gives only some of the entries.
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; isEmpty = false) {
    for (const child of some) yield* inside(child);
  }
  if (isEmpty) yield { path };
}

function nextBatch() {
  let bytes = 0;
  const cut = waiting.findIndex(({ file }, at) => ((bytes += file?.size ?? 0) > BATCH_BYTES && at) || at === BATCH_FILES);
  return waiting.slice(0, cut < 0 ? undefined : cut);
}

async function sendWaiting() {
  if (!waiting.length) throw new Error("Choose a file first.");
  const large = waiting.find(({ file }) => file?.size > MOST_FILE_BYTES);
  if (large) throw new Error(`“${large.path}” is over 64 MiB, so nothing was uploaded. Leave it out, or split it.`);
  while (waiting.length) {
    report(`Uploading: ${sent.toLocaleString()} of ${counted(sent + waiting.length)}`);
    const batch = nextBatch();
    const body = new FormData();
    body.set("folder", form.elements.folder.value);
    body.set("replace", form.elements.replace.checked ? "1" : "");
    for (const { path, file } of batch) body.append(...(file ? ["files", file, path] : ["empty", path]));
    await post(form.action, body);
    waiting = waiting.slice(batch.length);
    sent += batch.length;
  }
}

async function upload() {
  if (form.ariaBusy) return;
  const output = form.querySelector("output");
  output.replaceChildren();
  form.ariaBusy = "true";
  try {
    await sendWaiting();
    toast(`Uploaded ${counted(sent)}`);
    dialog.close();
    forget();
    announce();
  } catch (error) {
    if (!dialog.open) dialog.showModal();
    output.classList.add("failure");
    output.textContent = error.message;
    report(waiting.length ? `${sent ? `Uploaded ${counted(sent)} before that. ` : ""}Still to upload: ${counted(waiting.length)}.` : "");
  } finally {
    form.ariaBusy = null;
  }
}

function forget() {
  if (waiting.length && sent) announce();
  [waiting, sent] = [[], 0];
  resetFields(form);
  report("");
}

async function takeDrop(event) {
  event.preventDefault();
  document.body.classList.remove("dropping");
  if (form.ariaBusy) return toast("Wait until this upload has ended.", true);
  // The browser empties the list as soon as this function first waits.
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const dropped = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  [waiting, sent] = [[], 0];
  for (const each of dropped) {
    if (each instanceof File) waiting.push({ path: each.name, file: each });
    else for await (const found of inside(each)) waiting.push(found);
  }
  if (!dialog.open) dialog.showModal();
  await upload();
}

if (form) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    event.stopPropagation(); // or forms.js would send it all as one request
    upload();
  });
  form.addEventListener("change", ({ target }) => {
    if (target.type !== "file" || form.ariaBusy) return;
    const picked = [...form.elements.files.files, ...form.elements.tree.files];
    [waiting, sent] = [picked.map((file) => ({ path: file.webkitRelativePath || file.name, file })), 0];
  });
  dialog.addEventListener("close", () => form.ariaBusy || forget());
  addEventListener("beforeunload", (event) => form.ariaBusy && event.preventDefault());
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
  document.addEventListener("drop", (event) => hasFiles(event) && takeDrop(event).catch((error) => toast(error.message, true)));
}
