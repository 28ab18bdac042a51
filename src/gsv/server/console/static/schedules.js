// Offers the time zones that the browser knows, and its own when that is not the person's.

import "./page.js";
import { zoneNamed } from "./widgets.js";

document.getElementById("zones").append(...Intl.supportedValuesOf("timeZone").map((name) => new Option(name)));

const offer = document.getElementById("other-zone");
if (offer && zoneNamed() !== zoneNamed(document.documentElement.dataset.zone)) {
  offer.elements.zone.value = offer.querySelector("span").textContent = zoneNamed();
  offer.hidden = false;
}
