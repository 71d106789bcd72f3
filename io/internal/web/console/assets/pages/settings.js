// A topic's settings. Times and sizes are shown and taken with their units.
import { amend, get, path } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { checkbox, field, input, select } from '../lib/form.js';
import { duration, none, number, size } from '../lib/format.js';
import { live } from '../lib/live.js';
import { table } from '../lib/table.js';
import { badge, button, card, muted, note } from '../lib/ui.js';

const largest = 2n ** 63n - 1n;
const plain = { write: String, read: (text) => text.trim() };
const typed = (kind, hint) => ({ ...kind, hint, control: (name, value) => input(name, { value: kind.write(value) }) });
const chosen = (...options) => ({ ...plain, control: (name, value) => select(name, options, value) });

const editors = new Map(Object.entries({
  'retention.ms': typed(duration({ forever: -1 }), 'Such as 12h, 30d or forever.'),
  'retention.bytes': typed(size({ unlimited: -1 }), 'Such as 20GiB, or unlimited.'),
  durability: chosen(
    ['acks', 'acks: synced for acks=all, otherwise written'],
    ['memory', 'memory: a kill can lose it'],
    ['written', 'written: survives a kill'],
    ['synced', 'synced: survives a power cut'],
    ['tier', 'tier: survives the loss of the array']),
  visibility: chosen('memory', 'written', 'synced', 'tier'),
  failover: chosen('wait', 'auto'),
  'failover.after': typed({ ...plain, write: (value) => (value === '-1' ? 'never' : value), read: (text) => text.trim().replace(/^never$/, '-1') }),
  'local.retention.ms': typed(duration({ 'while there is room': -2 }), 'Such as 6h.'),
  'local.retention.bytes': typed(size({ 'while there is room': -2 }), 'Such as 20GiB.'),
  'max.message.bytes': typed(size(), 'Such as 4MiB.'),
  'message.timestamp.type': chosen('CreateTime', 'LogAppendTime'),
  'message.timestamp.before.max.ms': typed(duration({ unlimited: largest })),
  'message.timestamp.after.max.ms': typed(duration({ unlimited: largest })),
  'flush.messages': typed(number({ never: largest })),
  'flush.ms': typed(duration({ never: largest })),
}));

export const editorOf = (name) => editors.get(name) ?? typed(plain);

// changed gives those of a form's values that differ from before, as the API takes them.
export function changed(before, values) {
  return Object.fromEntries(Object.keys(before).map((name) => [name, String(editorOf(name).read(values[name]))]).filter(([name, value]) => value !== before[name]));
}

export function settingsTab({ name }) {
  const order = [...editors.keys()];
  const rank = (s) => (order.includes(s.name) ? order.indexOf(s.name) : order.length);
  const list = (settings) => table([
    ['Setting', (s) => [h('code', s.name), h('small', s.help)], 'name'],
    ['Value', (s) => [h('span.value', editorOf(s.name).write(s.value) || muted(none)), s.is_set && (s.ignored ? badge('ignored', 'warning') : badge('set', 'notice'))], 'name'],
    ['Actions', (s) => (s.fixed ? muted('fixed') : button('Change', () => change(name, s), 'small', `Change ${s.name}`)), 'actions'],
  ], settings);
  const matters = (s) => s.is_set || !(s.fixed || s.ignored);
  return card(null, live(() => get(path`topics/${name}/settings`), (all) => list(all.filter(matters).sort((a, b) => rank(a) - rank(b))), { every: 15_000 }));
}

function change(topic, setting) {
  const { name } = setting, editor = editorOf(name);
  const deletes = name.startsWith('retention.');
  ask({
    title: `Change ${name} of ${topic}`,
    body: [
      h('p', setting.help),
      field('Value', editor.control('value', setting.value), editor.hint),
      setting.is_set && checkbox('reset', `Use the default instead: ${editor.write(setting.default) || 'empty'}`),
      deletes && note('warning', 'Whatever lies beyond a lower limit is deleted for good, from the disks and from the tier.'),
    ],
    action: 'Save',
    danger: deletes,
    async run({ value, reset }) {
      const next = reset ? null : String(editor.read(value));
      await amend(path`topics/${topic}/settings`, { settings: { [name]: next } });
      return `${name} is now ${editor.write(next ?? setting.default) || 'empty'}.`;
    },
  });
}
