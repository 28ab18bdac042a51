// Keeps a page up to date: after its own actions, and when the kernel says that something changed.

import { hasUnsavedEdits, mayMoveOn } from "./forms.js";
import { morph } from "./morph.js";
import { fetchPage, Refusal } from "./requests.js";

const PAUSE_MS = 150;
const CALM_PAUSE_MS = 1000; // or hundreds of background runs would keep every open page loading
const POLL_MS = 20_000; // for what sends no signal, such as a schedule added elsewhere
const LONGEST_RETRY_MS = 8000;
const banner = document.getElementById("offline");
const main = document.getElementById("main");

function warn(text) {
  banner.hidden = !text;
  banner.textContent = text;
}

export function showBadge(page) {
  morph(document.getElementById("badge"), page.getElementById("badge"));
}

export function show(page) {
  showBadge(page);
  morph(main, page.getElementById("main"));
  document.dispatchEvent(new Event("refreshed"));
}

// However often it is asked, one update runs at a time, and one more follows the last request.
export function oneAtATime(update, pauseMs = PAUSE_MS) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      await update().catch(recover);
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
    isRunning = false;
  };
}

function recover(error) {
  if (mayMoveOn()) return; // a form may have removed what the page shows, and a reload would end on "Not found"
  if (!(error instanceof Refusal)) console.warn(error); // if the kernel is gone, the socket's banner says so
  else if (error.status === 401 && (hasUnsavedEdits() || document.querySelector("#composer textarea")?.value)) {
    warn("You are signed out. Sign in again in another tab to keep what you typed.");
  } else if ([401, 404].includes(error.status) && !hasUnsavedEdits()) location.reload();
}

export function listen(query, onChange, onNews = () => {}) {
  const calmly = oneAtATime(async () => void onChange(), CALM_PAUSE_MS);
  let retryMs = 250;
  const connect = () => {
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}/live?${new URLSearchParams(query)}`);
    let isFirst = true;
    socket.onmessage = ({ data }) => {
      const news = JSON.parse(data);
      onNews({ ...news, restart: news.restart || isFirst });
      if (news.changed && !document.hidden) (news.here ? onChange : calmly)();
      [isFirst, retryMs] = [false, 250];
      warn("");
    };
    socket.onclose = () => {
      if (retryMs > 500 && banner.hidden) warn("Reconnecting to the kernel…");
      setTimeout(() => {
        onChange(); // it learns whether the session has ended
        connect();
      }, retryMs);
      retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
    };
  };
  connect();
  const whenSeen = () => document.hidden || onChange();
  document.addEventListener("visibilitychange", whenSeen);
  setInterval(whenSeen, POLL_MS);
}

export function followPage() {
  const refresh = oneAtATime(async () => show(await fetchPage(location.href)));
  const count = oneAtATime(async () => showBadge(await fetchPage("/inbox/count")));
  document.addEventListener("done", (event) => event.detail.go || refresh());
  listen({}, main.matches("[data-follows]") ? refresh : count);
}
