// A page formats only so much Markdown. The rest arrives as plain text, and is fetched when it comes into view.

import { fetchPage } from "./requests.js";
import { toast } from "./widgets.js";

const watcher = new IntersectionObserver(async (entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    try {
      target.replaceWith((await fetchPage(target.dataset.whole)).querySelector(".prose"));
      completeWhenSeen(document);
    } catch (error) {
      toast(error.message, true);
    }
  }
});

export function completeWhenSeen(root) {
  for (const answer of root.querySelectorAll("[data-whole]")) watcher.observe(answer);
  const blocks = root.querySelectorAll(".prose:not(.draft) pre:not([data-keep])");
  if (blocks.length) import("./code.js").then((code) => code.dress(blocks)).catch(console.warn); // it stays readable
}
