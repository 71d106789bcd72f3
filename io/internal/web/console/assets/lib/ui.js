// The parts that pages are made of.
import { path } from './api.js';
import { fill, h } from './dom.js';
import { sentence } from './format.js';

export const link = (route, ...text) => h('a', { href: `#/${route}` }, text);
export const topicLink = (name) => link(path`topics/${name}`, name);
export const groupLink = (name) => link(path`groups/${name}`, name);
export const brokerLink = (id) => link(path`brokers/${id}`, `Node ${id}`);

// go leaves the page at once, so that it does not load again what has just been deleted.
export function go(route) {
  history.pushState(null, '', `#/${route}`);
  dispatchEvent(new Event('hashchange'));
}

// A style is primary, danger, small, quiet or link, or several joined by dots. A label says which row a button belongs to.
export const button = (text, onclick, style = '', label = null) => h(`button.${style}`, { type: 'button', onclick, 'aria-label': label }, text);

// A tone is good, warning, critical or notice, or none for grey.
export const badge = (text, tone = '') => h(`span.badge.${tone}`, text);
export const note = (tone, ...content) => h(`div.note.${tone}`, content);
export const failure = (error, ...more) => h('div.note.critical', { role: 'alert' }, h('p', sentence(error.message)), more);
export const muted = (...text) => h('span.muted', text);
export const row = (...content) => h('div.row', content);
export const empty = (title, text, ...actions) => h('div.empty', h('strong', title), text && h('p', text), actions);
export const loading = () => h('div.loading', { role: 'status' }, 'Loading…');

export function heading(title, { about, parent, actions } = {}) {
  document.title = `${title} · Sluice`;
  return h('header.heading',
    h('div', parent && h('div.parent', parent), h('h1', { tabindex: -1 }, title), about && h('p', about)),
    row(actions));
}

export function card(title, content, ...actions) {
  return h('section.card', title && h('header', h('h2', title), row(actions)), content);
}

// stats takes [label, value, detail, tone] for each.
export function stats(...items) {
  return h('dl.stats', items.filter(Boolean).map(([label, value, detail, tone = '']) =>
    h(`div.${tone}`, h('dt', label), h('dd', value), detail && h('dd.detail', detail))));
}

// facts takes [label, value] for each.
export const facts = (...items) => h('dl.facts', items.filter(Boolean).map(([label, value]) => [h('dt', label), h('dd', value)]));

export function tabs(route, names, current) {
  return h('nav.tabs', { 'aria-label': 'Sections' }, names.map((name) =>
    h('a', { href: `#/${route}/${name.toLowerCase()}`, 'aria-current': name.toLowerCase() === current && 'page' }, name)));
}

// command is one for the terminal. A click selects all of it.
export const command = (text) => h('code.command', text);

export function toast(text) {
  const toastMillis = 6000;
  const shown = h('div.toast', text);
  fill(document.getElementById('toasts'), shown);
  setTimeout(() => shown.remove(), toastMillis);
}

export function silentBrokers(ids) {
  return ids?.length > 0 && note('warning', `No answer from node ${ids.join(', ')}, so some of this is missing.`);
}
