// Offers the time zones that the browser knows, and its own when that is not the person's.

import "./page.js";

document.getElementById("zones").append(...Intl.supportedValuesOf("timeZone").map((name) => new Option(name)));

// Zones have several names, so both go through the browser's.
const zoneOf = (timeZone) => Intl.DateTimeFormat(undefined, { timeZone }).resolvedOptions().timeZone;
const offer = document.getElementById("other-zone");
if (offer && zoneOf() !== zoneOf(document.documentElement.dataset.zone)) {
  offer.elements.zone.value = offer.querySelector("span").textContent = zoneOf();
  offer.hidden = false;
}
