// Describing the page as a tree, and patching the DOM to match, which keeps focus and scroll positions.
// Strings only ever become text nodes or attribute values, so a user's names cannot become markup.

import { redraw } from "./store.js";

const SVG = "http://www.w3.org/2000/svg";
const LIVE = new Set(["value", "checked"]); // properties, whose attributes are only defaults
const drawn = new WeakMap();

/** `h("p.note", {title}, ...children)`. A changed `key` makes a new element, which restarts its animation. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = rest[0]?.constructor === Object && !rest[0].isNode;
  const props = hasProps ? { ...rest.shift() } : {};
  props.class = [...classes, ...[props.class].flat()].filter(Boolean).join(" ") || null;
  return { isNode: true, tag, props, children: rest.flat(Infinity) };
}

export function patch(parent, children) {
  children.forEach((child, at) => {
    const old = parent.childNodes[at];
    const node = child?.isNode ? element(parent, old, child) : text(old, child);
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function text(old, child) {
  const data = child == null || child === false ? "" : String(child);
  if (old?.nodeType !== Node.TEXT_NODE) return document.createTextNode(data);
  if (old.data !== data) old.data = data;
  return old;
}

function element(parent, old, next) {
  let [node, last] = [old, old && drawn.get(old)];
  if (last === next) return node;
  if (last?.tag !== next.tag || last.props.key !== next.props.key) {
    const inSvg = next.tag === "svg" || parent.namespaceURI === SVG;
    node = inSvg ? document.createElementNS(SVG, next.tag) : document.createElement(next.tag);
    last = { props: {} };
    next.props.created?.(node);
  }
  patch(node, next.children); // first, so that a select has the option that its value names
  for (const name in last.props) if (!(name in next.props)) assign(node, name, null, last.props[name]);
  for (const name in next.props) {
    if (next.props[name] !== last.props[name]) assign(node, name, next.props[name], last.props[name]);
  }
  drawn.set(node, next);
  return node;
}

function assign(node, name, value, before) {
  if (name === "key" || name === "created") return;
  if (name.startsWith("on")) node[name] = value;
  else if (LIVE.has(name)) {
    if (node[name] !== value) node[name] = value ?? "";
  } else if (name === "style") {
    for (const property in { ...before, ...value }) node.style.setProperty(property, value?.[property] ?? "");
  } else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value);
}

/** `build`, called again only if an argument is new or `afresh` is set. Patching skips a tree that it has seen. */
export function remembered(build) {
  let [last, tree] = [null, null];
  return (inputs, afresh = false) => {
    if (afresh || !last || inputs.some((input, k) => input !== last[k])) tree = build(...inputs);
    last = inputs;
    return tree;
  };
}

const widths = new Map();
const observer = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (target.isConnected) widths.set(target.dataset.figure, Math.floor(contentRect.width));
    else observer.unobserve(target);
  }
  requestAnimationFrame(redraw); // not at once: the new drawing's height would call this observer again
});

/** A figure drawn at its true width in pixels, so that its text stays legible on a phone. */
export function sized(name, draw) {
  const created = (node) => observer.observe(node);
  const props = { key: name, "data-figure": name, class: !widths.has(name) && "unmeasured", created };
  return h("div.figure", props, widths.get(name) > 0 && draw(widths.get(name)));
}
