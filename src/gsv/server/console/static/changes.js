// The Undo button counts the changes that are not kept.

import "./page.js";

const form = document.getElementById("undo");
const button = form.querySelector("button");

function count() {
  const left = form.dataset.count - form.querySelectorAll(":checked").length;
  button.textContent = ["Nothing is left to undo", "Undo this change"][left] ?? `Undo these ${left} changes`;
  button.disabled = !left;
}

form.addEventListener("change", count);
count();
