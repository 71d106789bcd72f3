// The controls that close a topic, or keep a group from it.
import { get, path, post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { field, fields, input, select } from '../lib/form.js';
import { live } from '../lib/live.js';
import { longTable } from '../lib/table.js';
import { button, card, empty, muted, topicLink } from '../lib/ui.js';

export function controls() {
  const list = longTable([
    ['Topic', (c) => (c.topic ? topicLink(c.topic) : muted('all')), 'name'],
    ['Control', (c) => c.what, 'name'],
    ['Actions', (c) => button('Lift', () => lift(c), 'small', `Lift from ${c.topic || 'all topics'}: ${c.what}`), 'actions'],
  ]);
  return card('Closed topics and barred groups',
    live(() => get('controls').then(controlsIn), (all, region) => (all.length > 0 ? list(all, region) : empty('Every topic is open'))),
    button('Close a topic', close, 'small'));
}

function close() {
  const group = input('group', { required: true, disabled: true });
  const onchange = ({ target }) => (group.disabled = target.value !== 'group');
  const whom = [['no_publishing', 'All producers'], ['no_subscribing', 'All consumers'], ['group', 'One group']];
  ask({
    title: 'Close a topic',
    body: [
      field('Topic', input('topic', { required: true, pattern: '.*\\S.*' })),
      fields(field('Close it to', select('whom', whom, whom[0][0], { onchange })), field('Group', group)),
      h('p', 'They are refused from now on, even those that are using it, until you lift the control.'),
    ],
    action: 'Close the topic',
    danger: true,
    async run(values) {
      const topic = values.topic.trim();
      await (values.whom === 'group' ? post(path`groups/${values.group}/bar`, { topic }) : post(path`topics/${topic}/gate`, { [values.whom]: true }));
      return 'The control is in force.';
    },
  });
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
