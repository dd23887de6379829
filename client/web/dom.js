// SPDX-License-Identifier: Apache-2.0
// Making elements. A string only ever becomes a text node, so no name is read as markup.

/** @param {string} id */
export function byId(id) {
  return document.getElementById(id);
}

/**
 * @param {string} tag
 * @param {Object} properties
 * @param {...(Node|string)} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("i", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/**
 * Empties a canvas, and gives it as many pixels as it covers on the screen.
 * @param {HTMLCanvasElement} canvas
 * @returns {CanvasRenderingContext2D} which counts in CSS pixels
 */
export function freshContext(canvas) {
  const { clientWidth, clientHeight } = canvas;
  canvas.width = Math.round(clientWidth * devicePixelRatio);
  canvas.height = Math.round(clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * @param {MouseEvent} pointer
 * @param {string} title
 * @param {Array<[Node|string, string]>} facts
 */
export function showTooltip(pointer, title, facts) {
  const tooltip = byId("tooltip");
  const rows = facts.flatMap(([name, fact]) => [element("dt", {}, name), element("dd", {}, fact)]);
  tooltip.replaceChildren(element("h3", {}, title), element("dl", {}, ...rows));
  tooltip.hidden = false;

  const beside = (at, size, room) => (at + 14 + size < room ? at + 14 : Math.max(0, at - 8 - size));
  const x = beside(pointer.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
  const y = beside(pointer.clientY, tooltip.offsetHeight, innerHeight);
  tooltip.style.transform = `translate(${x}px, ${y}px)`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
