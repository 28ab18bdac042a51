import "./forms.js";
import { forgetAll } from "./stash.js";

if (location.hash === "#signed-out") forgetAll(); // unsent messages are not for the next person

const code = document.querySelector("[name=code]");
if (code) {
  code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  if (code.form.matches("[data-at-once]")) code.form.requestSubmit();
}
