// Makes part of the page match a newer copy, keeping focus, open panels and whatever is being typed.

import { isInUse, resetFields } from "./forms.js";

const isSameKind = (one, other) => one.nodeName === other.nodeName && idOf(one) === idOf(other);
// A form's `id` property would be its field of that name.
const idOf = (node) => node.getAttribute?.("id") ?? "";

export function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  const isForm = shown instanceof HTMLFormElement;
  if (shown.matches("[data-keep], output") || (isForm && isInUse(shown))) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
    else shown.removeAttribute(name);
  }
  morphChildren(shown, [...fresh.childNodes]);
  if (isForm && shown.matches("[data-edits]")) resetFields(shown);
}

function morphChildren(parent, wanted) {
  const wantedIds = new Set(wanted.map(idOf));
  for (const child of [...parent.children]) if (idOf(child) && !wantedIds.has(idOf(child))) child.remove();
  let next = parent.firstChild;
  for (const fresh of wanted) {
    let match = next;
    // Only a node with an id is looked for further on; and only then is what lies before it dropped.
    while (match && idOf(fresh) && !isSameKind(match, fresh)) match = match.nextSibling;
    while (match && !idOf(fresh) && fresh.nodeType === Node.ELEMENT_NODE && match.nodeType === Node.TEXT_NODE) {
      match = match.nextSibling;
    }
    if (match && isSameKind(match, fresh)) {
      next = removeUpTo(next, match).nextSibling;
      morph(match, fresh);
    } else {
      parent.insertBefore(document.importNode(fresh, true), next);
    }
  }
  removeUpTo(next, null);
}

function removeUpTo(node, end) {
  while (node !== end) {
    const after = node.nextSibling;
    node.remove();
    node = after;
  }
  return end;
}
