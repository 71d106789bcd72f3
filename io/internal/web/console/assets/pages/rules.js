import { get, path, remove } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, count, rate } from '../lib/format.js';
import { live } from '../lib/live.js';
import { longTable } from '../lib/table.js';
import { button, card, empty, groupLink, heading, muted, topicLink } from '../lib/ui.js';
import { controls } from './controls.js';
import { editRule, pause } from './rule-form.js';

export function rulesPage() {
  const rules = longTable([
    ['Name', (r) => h('strong', r.name), 'name'],
    ['Applies to', subjects, 'name'],
    ['Limits', limits],
    ['When', (r) => (r.during ? [r.during.join(', '), h('small', r.zone || 'UTC')] : muted('always'))],
    ['Actions', (r) => [button('Edit', () => editRule(r), 'small', `Edit ${r.name}`), button('Delete', () => deleteRule(r), 'small.danger', `Delete ${r.name}`)], 'actions'],
  ]);
  return [
    heading('Rules', { about: 'Brokers slow clients down by delaying their replies.', actions: button('Create rule', () => editRule(), 'primary') }),
    card(null, live(() => get('rules'), (all, region) => (all.length > 0 ? rules(all, region)
      : empty('There are no rules', 'A rule limits how fast a group, a user or a client reads or writes, always or at some times of day.', button('Create a rule', () => editRule()))))),
    controls(),
  ];
}

const lines = (...items) => items.filter(Boolean).map((item) => h('div', item));
const given = (value) => value !== undefined;

function subjects(r) {
  const named = lines(
    r.group && [muted('group '), groupLink(r.group)],
    r.principal && [muted('principal '), r.principal],
    r.client_id && [muted('client '), r.client_id],
    r.topic && [muted('topic '), topicLink(r.topic)]);
  return named.length > 0 ? named : muted('everybody, as a default');
}

function limits(r) {
  const speed = (limit) => (limit === -1 ? 'without limit' : `at ${rate(limit)}${r.each ? ' each' : ''}`);
  return lines(
    given(r.read_rate) && `Read ${speed(r.read_rate)}${r.above_lag ? ` when over ${count(r.above_lag)} records behind` : ''}`,
    given(r.write_rate) && `Write ${speed(r.write_rate)}`,
    given(r.pause_ms) && `Pause ${pause.write(r.pause_ms)} between fetches`,
    given(r.view_pause_ms) && `Pause ${pause.write(r.view_pause_ms)} between fetches of a view`,
    ...(r.backoff ?? []).map((step) => `Pause ${pause.write(step.pause_ms)} after ${count(step.empty)} empty fetches`),
    given(r.cold_lag_bytes) && `Read from the tier when ${bytes(r.cold_lag_bytes)} behind`);
}

function deleteRule({ name }) {
  ask({
    title: `Delete rule ${name}?`,
    body: h('p', 'The clients that it holds back are let go at once.'),
    action: 'Delete rule',
    danger: true,
    run: () => remove(path`rules/${name}`).then(() => `Rule ${name} is deleted.`),
  });
}
