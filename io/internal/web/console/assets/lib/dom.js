// The only way from data to the document. A child that is not a node becomes text.

const svgTags = new Set(['svg', 'path', 'line', 'text', 'rect', 'circle']);
const events = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown', 'onpointermove', 'onpointerleave'];

// h('a.button.primary', {href}, 'Text') makes an element. The attributes may be left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (events.includes(name)) element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? '' : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown).map((child) => (child instanceof Node ? child : printable(child))));
  return element;
}

const isShown = (value) => value !== null && value !== undefined && value !== false;

// Control characters cannot be seen, and those that turn the direction of writing can make one name pass for another.
const unseen = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

function printable(value) {
  return String(value).replace(unseen, (c) => (c === '\r' ? '\\r' : `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`));
}

// patch makes an element's children like those of a model, and keeps the nodes that need not change. So
// focus, selection and scrolling outlast a refresh. The model's nodes may be dropped: a handler must not keep one.
export function patch(element, model) {
  const wanted = [...model.childNodes];
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
  wanted.forEach((next, at) => {
    const node = element.childNodes[at];
    if (!node) element.append(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (node instanceof Element) patchElement(node, next);
    else if (node.data !== next.data) node.data = next.data;
  });
}

function patchElement(element, model) {
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== 'open') element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  for (const name of events) element[name] = model[name];
  patch(element, model);
}
