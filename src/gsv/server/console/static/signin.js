import { tell } from "./forms.js";
import { post } from "./requests.js";
import { forgetAll } from "./stash.js";

if (location.hash === "#signed-out") forgetAll(); // unsent messages are not for the next person

// A person who has no time zone yet gets this browser's.
document.addEventListener("formdata", ({ formData }) => formData.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone), true);

const code = document.querySelector("[name=code]");
if (code) code.value = location.hash.slice(1);
if (code?.form.matches("[data-at-once]")) {
  history.replaceState(null, "", location.pathname);
  code.form.requestSubmit();
} else if (code) {
  // An invitation's code stays in the address, and so lasts through a reload.
  code.addEventListener("change", showName);
  if (code.value) showName();
}

async function showName() {
  const { form } = code;
  try {
    form.elements.username.value = (await post("/login/invitation/name", new URLSearchParams({ code: code.value }))).name;
    tell(form, "");
  } catch (error) {
    tell(form, error.message);
  }
}
