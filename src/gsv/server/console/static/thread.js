// The messages of one conversation. History is the truth, and a draft only stands in until its answer is stored.

import "./chat.js";
import { addText } from "./composer.js";
import { listen, oneAtATime, show } from "./live.js";
import { completeWhenSeen } from "./long-answers.js";
import { morph } from "./morph.js";
import { fetchPage } from "./requests.js";
import { onClick, toast } from "./widgets.js";

const NEAR_END_PX = 60;
const GROUP_SIZE = 50;
const scroller = document.getElementById("scroller");
const messages = document.getElementById("messages");
const drafts = document.getElementById("drafts");
const { pid, conversation } = messages.dataset;
const address = (query) => `/chat/${encodeURIComponent(pid)}?${new URLSearchParams({ c: conversation, ...query })}`;
const block = (className = "") => Object.assign(document.createElement("div"), { className });
const toEnd = document.getElementById("to-end");
const editor = document.querySelector("#edit form");
const isLive = !("hasLater" in messages.dataset); // or it shows an older part, which a search found
const sought = location.hash && document.getElementById(location.hash.slice(1));
const notices = [];
let { cursor, since, generation } = messages.dataset;
let draft = null;
let isAtEnd = !sought;
let lastTop = 0;

const update = oneAtATime(async () => {
  const ended = [...drafts.children].filter((each) => each !== draft);
  const due = notices.splice(0);
  const page = await fetchPage(address({ after: cursor, since, generation }));
  const fresh = page.getElementById("messages");
  if (fresh.dataset.generation !== generation) messages.replaceChildren(...fresh.querySelectorAll("#earlier"));
  for (const message of fresh.querySelectorAll(":scope > article")) {
    const shown = document.getElementById(message.id);
    if (shown) morph(shown, message);
    else messages.append(message);
  }
  showWork(fresh.querySelectorAll(":scope > .work"));
  for (const each of ended) each.remove();
  ({ cursor, since, generation } = fresh.dataset);
  show(page);
  document.title = page.title;
  completeWhenSeen(messages);
  const lines = [...messages.querySelectorAll(".line")].map((line) => line.textContent).join();
  for (const notice of due) if (!lines.includes(notice.replace(/\.$/, ""))) toast(notice);
  if ("hasLater" in fresh.dataset) update();
});

// What a run did stands after its last step, and changes long after its messages have settled.
function showWork(sections) {
  const gone = new Set(messages.querySelectorAll(":scope > .work"));
  for (const fresh of sections) {
    const lastStep = [...messages.querySelectorAll(`[data-run="${fresh.dataset.of}"]`)].at(-1);
    const shown = document.getElementById(fresh.id);
    if (shown) morph(shown, fresh);
    if (lastStep && (!shown || lastStep.nextElementSibling !== shown)) lastStep.after(shown ?? fresh);
    gone.delete(shown);
  }
  for (const each of gone) each.remove();
}

// Finished blocks are added and never touched again. They go in groups, so that layout too skips most of them.
function extendDraft(settled, tail) {
  if (!draft) {
    draft = drafts.appendChild(block("message draft prose"));
    draft.append(block(), block());
  }
  const end = draft.lastChild;
  if (end.previousSibling.childElementCount > GROUP_SIZE) end.before(block());
  end.previousSibling.insertAdjacentHTML("beforeend", settled); // from the kernel's Markdown, which passes no HTML
  end.innerHTML = tail;
}

function hear(news) {
  if (news.restart && draft) {
    if (news.tail !== undefined) draft.remove();
    draft = null;
    update();
  }
  if (news.tail !== undefined) extendDraft(news.settled, news.tail);
  if (news.notice) notices.push(news.notice);
  document.getElementById("status")?.replaceChildren(news.status);
}

if (isLive) listen({ pid, c: conversation }, update, hear);

document.addEventListener("done", (event) => {
  isAtEnd ||= event.target.matches("#composer, #edit form");
  document.getElementById("chat-menu").togglePopover(false);
  if (event.detail.withdrawn) addText(event.detail.withdrawn);
  if (event.detail.go) return;
  if (isLive) update();
  else location.assign(address({}));
});

onClick("[data-edit]", async (button) => {
  let text = button.closest("article").querySelector(".plain");
  if (text.dataset.cut) text = (await fetchPage(text.dataset.cut)).querySelector(".bubble .plain");
  editor.querySelector("[name=id]").value = button.dataset.edit;
  editor.elements.text.value = text.textContent;
  editor.parentElement.showModal();
});

editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
});

onClick("#earlier", async (button) => {
  const earlier = (await fetchPage(address({ before: button.dataset.before }))).getElementById("messages");
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  isAtEnd = false;
  since = earlier.dataset.since;
  const isNew = (each) => each.id === "earlier" || !document.getElementById(each.id);
  button.replaceWith(...[...earlier.children].filter(isNew));
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
  completeWhenSeen(messages);
});

// The view stays at the end until the reader scrolls up.
scroller.onscroll = () => {
  const isNear = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;
  isAtEnd = isNear || (isAtEnd && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  toEnd.hidden = isAtEnd;
};
toEnd.onclick = () => scroller.scrollTo(0, scroller.scrollHeight);
const follower = new ResizeObserver(() => isAtEnd && scroller.scrollTo(0, scroller.scrollHeight));
follower.observe(scroller);
follower.observe(scroller.firstElementChild);
if (sought) {
  sought.open = true; // it may be a step's result
  sought.scrollIntoView({ block: "center" });
}
completeWhenSeen(messages);
