// Keeps the parts of a page that are marked `data-live` in step with the server.
//
// Each has an id. The attribute's value is the milliseconds between looks; with none, it changes only on `refresh`.

import { rendered } from "./server.js";

/** How long rows hold still after the pointer has moved over one's buttons. */
const AIMING_MS = 2_000;

let latest = 0;
let timer = 0;
let aimsUntil = 0;

/**
 * Makes the children of `old` like those of `fresh`, leaving alone what has not changed, so that focus,
 * selection, scrolling and open details stay.
 *
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  const byId = new Map([...old.children].filter((it) => it.id).map((it) => [it.id, it]));
  const kept = new Set([...fresh.children].map((it) => it.id));
  for (const [id, element] of byId) if (!kept.has(id)) element.remove();
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const id = wanted instanceof Element ? wanted.id : "";
    const unnamed = next instanceof Element && next.id ? null : next;
    const candidate = id ? byId.get(id) : unnamed;
    const match = candidate?.nodeName === wanted.nodeName ? candidate : wanted;
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    if (match !== wanted) update(match, wanted);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morph(old, fresh);
}

/** Fetches the page again, and updates its live parts. */
export const refresh = () => refreshUnless(() => false);

/** @param {() => boolean} isHeld */
async function refreshUnless(isHeld) {
  const mine = ++latest;
  try {
    const page = await rendered(location.href);
    if (mine !== latest || isHeld()) return;
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.querySelector(`#${CSS.escape(part.id)}`);
      if (fresh) update(part, fresh);
    }
  } finally {
    watch();
  }
}

/** Looks again as soon as the most eager part asks. A hidden tab does not look. */
export function watch() {
  clearTimeout(timer);
  const parts = [...document.querySelectorAll("[data-live]")];
  const waits = parts.map((part) => Number(part.getAttribute("data-live"))).filter(Boolean);
  if (waits.length && !document.hidden) timer = window.setTimeout(look, Math.min(...waits));
}

async function look() {
  const trouble = await refreshUnless(() => Date.now() < aimsUntil).catch((error) => error);
  const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));
  stale.hidden = !trouble;
  stale.textContent = trouble ? `This page is not up to date. ${trouble.message}.` : "";
}

document.addEventListener("visibilitychange", watch);
document.addEventListener("pointermove", ({ target }) => {
  const isAiming = target instanceof Element && target.closest("td.actions");
  aimsUntil = isAiming ? Date.now() + AIMING_MS : 0;
});
