// The messages of one conversation. History is the truth, and a draft only stands in until its answer is stored.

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
const { pid, conversation, generation } = messages.dataset;
const address = (query) => `/chat/${encodeURIComponent(pid)}?${new URLSearchParams({ c: conversation, ...query })}`;
const block = (className = "") => Object.assign(document.createElement("div"), { className });
let cursor = messages.dataset.cursor;
let draft = null;
let isAtEnd = true;
let lastTop = 0;

const update = oneAtATime(async () => {
  const ended = [...drafts.children].filter((each) => each !== draft);
  const page = await fetchPage(address({ after: cursor }));
  const fresh = page.getElementById("messages");
  if (fresh.dataset.generation !== generation) return location.reload();
  for (const message of fresh.querySelectorAll(":scope > article")) {
    const shown = document.getElementById(message.id);
    if (shown) morph(shown, message);
    else messages.append(message);
  }
  for (const each of ended) each.remove();
  cursor = fresh.dataset.cursor;
  show(page);
  if (fresh.dataset.more === "1") update();
});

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

listen({ pid, c: conversation }, update, (news) => {
  if (news.restart && draft) {
    if (news.tail !== undefined) draft.remove();
    draft = null;
    update();
  }
  if (news.tail !== undefined) extendDraft(news.settled, news.tail);
  if (news.notice) toast(news.notice);
  document.getElementById("status")?.replaceChildren(news.status);
});

document.addEventListener("done", (event) => {
  isAtEnd ||= event.target.matches("#composer");
  if (!event.detail.go) update();
});

onClick("#earlier", async (button) => {
  const earlier = (await fetchPage(address({ before: button.dataset.before }))).getElementById("messages");
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  isAtEnd = false;
  button.replaceWith(...earlier.children);
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
  completeWhenSeen(messages);
});

// The view stays at the end until the reader scrolls up.
scroller.onscroll = () => {
  const isNear = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;
  isAtEnd = isNear || (isAtEnd && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
};
const follower = new ResizeObserver(() => isAtEnd && scroller.scrollTo(0, scroller.scrollHeight));
follower.observe(scroller);
follower.observe(scroller.firstElementChild);
completeWhenSeen(messages);
