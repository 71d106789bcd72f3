import { Problem } from './api.js';
import { h } from './dom.js';

export const field = (label, control, help) => h('label.field', h('span', label), control, help && h('small', help));
export const fields = (...items) => h('div.fields', items);
export const input = (name, attributes = {}) => h('input', { name, autocomplete: 'off', spellcheck: 'false', ...attributes });
export const checkbox = (name, label, checked) => h('label.check', h('input', { type: 'checkbox', name, checked }), label);

// An option is a value, or [value, label].
export function select(name, options, chosen, attributes = {}) {
  return h('select', { name, ...attributes }, options.map((option) => {
    const [value, label = value] = [option].flat();
    return h('option', { value, selected: value === chosen }, label);
  }));
}

export function textarea(name, attributes = {}) {
  return h('textarea', { name, rows: 3, spellcheck: 'false', ...attributes });
}

export const valuesOf = (form) => Object.fromEntries(new FormData(form));
export const listOf = (text) => text.split(',').map((item) => item.trim()).filter(Boolean);

// partitionsOf gives undefined, which means all of them, only for an empty field.
export function partitionsOf(text) {
  if (text.trim() === '') return undefined;
  if (!/^\s*\d+(\s*,\s*\d+)*\s*$/.test(text)) throw new Problem(`"${text}" is not a list of partitions such as 0, 3, 4`);
  return listOf(text).map(Number);
}

// settled calls back once typing has paused.
export function settled(callback) {
  const pauseMillis = 250;
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(callback, pauseMillis);
  };
}

export function searchBox(label, changed) {
  const box = input('search', { type: 'search', placeholder: label, 'aria-label': label, oninput: settled(() => changed(box.value.trim())) });
  return box;
}
