// Small things that any page may hold: times, toasts, dialogs and copy buttons.

// Gives the browser's name for a zone. Its own stands in for one that is newer than the browser.
export function zoneNamed(timeZone) {
  try {
    return Intl.DateTimeFormat(undefined, { timeZone }).resolvedOptions().timeZone;
  } catch {
    return zoneNamed();
  }
}

const timeZone = zoneNamed(document.documentElement.dataset.zone);
const inZone = (options) => new Intl.DateTimeFormat(undefined, { timeZone, ...options });
const clock = { hour: "numeric", minute: "2-digit" };
const date = { month: "short", day: "numeric" };
const [year, day] = [{ year: "numeric" }, { year: "numeric", ...date }].map(inZone);
const isNow = (unit, at) => unit.format(at) === unit.format(new Date());
const formats = new Map();

// A time that is `full` has its weekday and its zone.
function timeText(at, isFull) {
  const isToday = isNow(day, at);
  const options = {
    ...clock,
    ...(!isToday && date),
    ...(!isNow(year, at) && { year: "numeric" }),
    ...(isFull && { timeZoneName: "short", weekday: isToday ? undefined : "short" }),
  };
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, inZone(options));
  return (isToday ? "Today, " : "") + formats.get(key).format(at);
}

// Its text is in a shadow root, so the page still equals what the kernel sent.
customElements.define(
  "local-time",
  class extends HTMLElement {
    static observedAttributes = ["at"];
    #text = this.attachShadow({ mode: "open" });

    attributeChangedCallback() {
      this.#text.textContent = timeText(new Date(this.getAttribute("at")), this.hasAttribute("full"));
    }
  },
);

let toastTimer;

export function toast(text, isFailure = false, ...offered) {
  const element = document.getElementById("toast");
  element.classList.toggle("failure", isFailure);
  element.togglePopover(true);
  element.replaceChildren(text, ...offered);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), (offered.length ? 15000 : 2500) + text.length * 50);
}

export function onClick(selector, act) {
  document.addEventListener("click", async (event) => {
    const target = event.target.closest(selector);
    try {
      if (target) await act(target);
    } catch (error) {
      toast(error.message, true);
    }
  });
}

onClick("[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());

// When a phone is turned, a menu may become part of the page, which it would cover if it stayed open.
let width = innerWidth;
addEventListener("resize", () => {
  if (width === innerWidth) return;
  width = innerWidth;
  for (const menu of document.querySelectorAll("[popover='']:popover-open")) menu.hidePopover();
});

// It may have shown a secret.
document.addEventListener("close", (event) => event.target.querySelector("output").replaceChildren(), true);

onClick("[data-closes]", (button) => button.closest("dialog").close());

onClick("[data-copy]", async (button) => {
  const source = button.closest("[data-copied]") ?? button.closest("article").querySelector("[data-copied]");
  const text = source.dataset.copied || source.innerText.trim(); // an answer holds its Markdown there
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Browsers keep that interface from pages without TLS, as on a home network.
    const put = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", put, { once: true });
    getSelection().selectAllChildren(source.querySelector(":scope > code") ?? source);
    document.execCommand("copy");
  }
  toast("Copied");
});
