// A card that has just appeared or moved takes no tap, since that tap was aimed at whatever was there before.

const SETTLE_MS = 800;
const tops = new WeakMap();
let timer;

function check() {
  for (const card of document.querySelectorAll(".approval")) {
    if (tops.get(card) === card.offsetTop) continue;
    tops.set(card, card.offsetTop);
    document.documentElement.classList.add("settling");
    clearTimeout(timer);
    timer = setTimeout(() => document.documentElement.classList.remove("settling"), SETTLE_MS);
  }
}

new MutationObserver(check).observe(document.body, { childList: true, subtree: true });
check();
