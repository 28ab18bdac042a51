// Small things that any page may hold: times, toasts, dialogs and copy buttons.

const clock = { hour: "numeric", minute: "2-digit" };
const formats = [clock, { month: "short", day: "numeric", ...clock }, { dateStyle: "medium", timeStyle: "short" }];
const [today, thisYear, anyYear] = formats.map((options) => new Intl.DateTimeFormat(undefined, options));

// Its text is in a shadow root, so the page still equals what the kernel sent.
customElements.define(
  "local-time",
  class extends HTMLElement {
    static observedAttributes = ["at"];
    #text = this.attachShadow({ mode: "open" });

    attributeChangedCallback() {
      const at = new Date(this.getAttribute("at"));
      const now = new Date();
      if (at.toDateString() === now.toDateString()) this.#text.textContent = `Today, ${today.format(at)}`;
      else this.#text.textContent = (at.getFullYear() === now.getFullYear() ? thisYear : anyYear).format(at);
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

onClick("[data-opens]", (button) => {
  const dialog = document.getElementById(button.dataset.opens);
  const zone = dialog.querySelector("[name=timezone]");
  if (zone) zone.value ||= today.resolvedOptions().timeZone;
  dialog.showModal();
});

// It may have shown a secret.
document.addEventListener("close", (event) => event.target.querySelector("output").replaceChildren(), true);

onClick("[data-closes]", (button) => button.closest("dialog").close());

onClick("[data-copy]", async (button) => {
  const source = button.closest("[data-copied]") ?? button.closest("article").querySelector("[data-copied]");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.innerText.trim());
  } else {
    // Browsers keep that interface from pages without TLS, as on a home network.
    getSelection().selectAllChildren(source.querySelector(":scope > code") ?? source);
    document.execCommand("copy");
  }
  toast("Copied");
});
