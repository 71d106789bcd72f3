// Flow rules, and the controls that close a topic or keep a group from it.
import { get, optional, path, post, remove } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, count, rate } from '../lib/format.js';
import { live } from '../lib/live.js';
import { longTable } from '../lib/table.js';
import { button, card, empty, groupLink, heading, muted, topicLink } from '../lib/ui.js';
import { editRule, pause } from './rule-form.js';

export function rulesPage() {
  const rules = longTable([
    ['Name', (r) => h('strong', r.name), 'name'],
    ['Applies to', subjects, 'name'],
    ['Limits', limits],
    ['When', (r) => (r.during ? [r.during.join(', '), h('small', r.zone || 'UTC')] : muted('always'))],
    ['Actions', (r) => [button('Edit', () => editRule(r), 'small', `Edit ${r.name}`), button('Delete', () => deleteRule(r), 'small.danger', `Delete ${r.name}`)], 'actions'],
  ]);
  const controls = longTable([
    ['Topic', (c) => (c.topic ? topicLink(c.topic) : muted('all')), 'name'],
    ['Control', (c) => c.what, 'name'],
    ['Actions', (c) => button('Lift', () => lift(c), 'small'), 'actions'],
  ]);
  return [
    heading('Rules', { about: 'Brokers slow clients down by delaying their replies.', actions: button('Create rule', () => editRule(), 'primary') }),
    live(() => Promise.all([get('rules'), optional(get('controls'))]), ([all, closed], region) => [
      card(null, all.length > 0 ? rules(all, region)
        : empty('There are no rules', 'A rule limits how fast a group, a user or a client reads or writes, always or at some times of day.', button('Create a rule', () => editRule()))),
      closed?.gates.length + closed?.bars.length > 0 && card('Closed topics and barred groups', controls(controlsIn(closed), region)),
    ]),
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

function controlsIn({ gates, bars }) {
  const open = (gate, change) => () => post(path`topics/${gate.topic}/gate`, change);
  return [
    ...gates.flatMap((g) => [
      g.no_publishing && { topic: g.topic, what: 'Closed to producers', lift: open(g, { no_publishing: false }) },
      g.no_subscribing && { topic: g.topic, what: 'Closed to consumers', lift: open(g, { no_subscribing: false }) },
      g.groups?.length > 0 && { topic: g.topic, what: `Read only by ${g.groups.join(', ')}`, lift: open(g, { groups: [] }) },
    ]),
    ...bars.map((b) => ({
      topic: b.topic,
      what: b.topic ? `Group ${b.group} is barred` : `Group ${b.group} is barred, and lifting this lifts all its bars`,
      lift: () => post(path`groups/${b.group}/unbar`, { topic: b.topic }),
    })),
  ].filter(Boolean);
}

function lift(control) {
  ask({
    title: `Lift this control of ${control.topic || 'all topics'}?`,
    body: h('p', `${control.what}.`),
    action: 'Lift',
    run: () => control.lift().then(() => 'The control is lifted.'),
  });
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
