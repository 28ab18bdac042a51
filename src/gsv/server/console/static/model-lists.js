// Fills a list of models when its field is entered, so that no page waits for the provider.
// A list inside a form follows the provider and endpoint that the form shows.

const suggestion = ({ name, label }) => Object.assign(new Option(name, name), { label });
const filledFor = new WeakMap();

document.addEventListener("focusin", async ({ target: { list } }) => {
  if (!list?.dataset.modelsFrom) return;
  const form = list.closest("form");
  const body = new URLSearchParams(form ? new FormData(form) : "");
  body.delete("api_key");
  body.delete("model");
  if (list.childElementCount && filledFor.get(list) === String(body)) return;
  filledFor.set(list, String(body));
  const response = await fetch(list.dataset.modelsFrom, form ? { method: "POST", body } : {});
  list.replaceChildren(...(response.ok ? (await response.json()).models.map(suggestion) : []));
});
