// Gives an answer's code blocks a copy button, and has the kernel colour them.

import { post } from "./requests.js";

const MOST_CHARS = 100_000; // coloured for one call
const languageOf = (code) => code.className.replace("language-", "");
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export async function dress(blocks) {
  const wanted = [];
  let room = MOST_CHARS;
  for (const block of [...blocks].reverse()) {
    if ("keep" in block.dataset) continue;
    const code = block.firstElementChild;
    const bar = make("span", { className: "bar", textContent: languageOf(code) });
    bar.appendChild(make("button", { className: "quiet", textContent: "Copy code" })).dataset.copy = "";
    Object.assign(block.dataset, { keep: "", copied: code.textContent });
    block.prepend(bar);
    code.tabIndex = 0;
    if (languageOf(code) && code.textContent.length <= room) {
      room -= code.textContent.length;
      wanted.push(code);
    }
  }
  if (!wanted.length) return;
  const body = new FormData();
  body.set("blocks", JSON.stringify(wanted.map((code) => [languageOf(code), code.textContent])));
  const answer = await post("/chat/highlight", body);
  wanted.forEach((code, at) => answer.blocks[at] && (code.innerHTML = answer.blocks[at])); // Pygments escapes the code
}
