import "./forms.js";
import "./voice.js";
import { followPage } from "./live.js";

const models = document.getElementById("models");

// Suggestions are fetched when they are first wanted, so that no page waits for them.
document.addEventListener("focusin", async ({ target }) => {
  if (target.list !== models || models.childElementCount) return;
  const answer = await (await fetch("/chat/models")).json();
  models.replaceChildren(...answer.models.map((name) => new Option(name)));
});

if (!document.getElementById("messages")) followPage(); // or thread.js follows it
