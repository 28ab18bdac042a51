// Fills a list of models when its field is first entered, so that no page waits for the provider.

const suggestion = ({ name, label }) => Object.assign(new Option(name, name), { label });

document.addEventListener("focusin", async ({ target: { list } }) => {
  if (!list?.dataset.modelsFrom || list.childElementCount) return;
  const response = await fetch(list.dataset.modelsFrom);
  if (response.ok) list.replaceChildren(...(await response.json()).models.map(suggestion));
});
