import { get, path, Problem, put } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { checkbox, field, fields, input, listOf } from '../lib/form.js';
import { duration, number, size } from '../lib/format.js';

export const pause = duration();
const speed = size({ unlimited: -1 });
const text = { write: String, read: String };

const backoff = {
  write: (steps) => steps.map((step) => `${step.empty}=${pause.write(step.pause_ms)}`).join(', '),
  read: (written) => listOf(written).map((step) => {
    const [empty, wait] = step.split('=');
    if (!wait) throw new Problem(`"${step}" is not a step of a back-off such as 3=200ms`);
    return { empty: number().read(empty), pause_ms: pause.read(wait) };
  }),
};

// Each field of a rule has a label, a way to be written and read, and an example.
const parts = {
  group: ['Group', text, 'any'],
  principal: ['Principal', text, 'any'],
  client_id: ['Client id', text, 'any'],
  topic: ['Topic', text, 'any'],
  read_rate: ['Read, a second', speed, 'such as 10MiB'],
  above_lag: ['Only above a lag of', number(), 'records'],
  write_rate: ['Write, a second', speed, 'such as 10MiB'],
  during: ['Only during', { write: (windows) => windows.join(', '), read: listOf }, 'such as 08:00-20:00'],
  zone: ['Time zone', text, 'UTC'],
  pause_ms: ['Pause between fetches', pause, 'such as 100ms'],
  view_pause_ms: ['Pause for views', pause, 'such as 500ms'],
  backoff: ['Pause after empty fetches', backoff, 'such as 3=200ms, 10=2s'],
  cold_lag_bytes: ['Read from the tier past', size(), 'such as 1GiB'],
};

export function editRule(rule = {}) {
  const written = (name) => (rule[name] === undefined ? '' : parts[name][1].write(rule[name]));
  const line = (...names) => fields(names.map((name) => field(parts[name][0], input(name, { value: written(name), placeholder: parts[name][2] }))));
  // A field that was left alone keeps its value, even one that a text box cannot hold.
  const read = (name, value) => (value === written(name).replace(/[\r\n]/g, '') ? rule[name] : value.trim() ? parts[name][1].read(value.trim()) : undefined);
  const rare = ['pause_ms', 'view_pause_ms', 'backoff', 'cold_lag_bytes'];
  ask({
    title: rule.name ? `Edit rule ${rule.name}` : 'Create a rule',
    body: [
      !rule.name && field('Name', input('name', { required: true, maxlength: 64 })),
      line('group', 'principal'), line('client_id', 'topic'),
      line('read_rate', 'above_lag', 'write_rate'),
      checkbox('each', 'Give each client these rates to itself', rule.each),
      line('during', 'zone'),
      h('details', { open: rare.some((name) => name in rule) }, h('summary', 'Pauses and cold reads'), h('div.stack', line(...rare.slice(0, 2)), line(...rare.slice(2)))),
    ],
    action: rule.name ? 'Save' : 'Create',
    async run(values) {
      const name = rule.name ?? values.name.trim();
      const body = Object.fromEntries(Object.keys(parts).map((part) => [part, read(part, values[part])]));
      if (!rule.name && (await get('rules')).some((other) => other.name === name)) throw new Problem(`there is a rule ${name} already: edit it, or choose another name`);
      await put(path`rules/${name}`, { ...body, each: 'each' in values });
      return `Rule ${name} is in force.`;
    },
  });
}
