import "./forms.js";
import { forgetAll } from "./stash.js";

if (location.hash === "#signed-out") forgetAll(); // unsent messages are not for the next person

// A person who has no time zone yet gets this browser's.
document.addEventListener("formdata", ({ formData }) => formData.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone), true);

const code = document.querySelector("[name=code]");
if (code) {
  code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  if (code.form.matches("[data-at-once]")) code.form.requestSubmit();
}
