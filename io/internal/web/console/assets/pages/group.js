import { get, path, post, remove } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h, patch } from '../lib/dom.js';
import { count, none, offset, plural } from '../lib/format.js';
import { longTable, paged, table } from '../lib/table.js';
import { badge, button, card, empty, go, heading, link, muted, note, row, stats, topicLink } from '../lib/ui.js';
import { client, held, lagAge, lagColumns, lagRecords, stateBadges } from './consumers.js';
import { reset } from './group-reset.js';

export function groupPage({ item: name }) {
  const actions = row();
  const members = longTable([
    ['Client', client, 'name'],
    ['Member id', (m) => (m.kind === 'member' ? [h('code', m.id), m.instance_id && h('small', `instance ${m.instance_id}`)] : muted('assigns its own partitions')), 'name'],
    ['Partitions', (m) => count(m.partitions), 'number'],
  ]);
  const topics = longTable([['Topic', (t) => topicLink(t.topic), 'name'], ['Partitions', (t) => count(t.partitions), 'number'], ...lagColumns]);
  const holds = longTable([['Client', client, 'name'], ['Topic', (r) => topicLink(r.topic), 'name'], ['Why', held, 'name']]);
  const region = paged((page) => get(path`groups/${name}`, page), (group, pager) => {
    const slowed = group.readers.filter((r) => r.held);
    patch(actions, row(buttons(group)));
    return [
      stats(
        ['State', stateBadges(group), `coordinated by node ${group.coordinator}`],
        ['Members', count(group.member_count), [group.protocol, group.assignor].filter(Boolean).join(', ')],
        ['Lag', lagRecords(group.lag), 'records'],
        ['Oldest unread', lagAge(group.lag), group.lag?.place ? `read from ${group.lag.place}` : 'nothing waits']),
      h('div.stack', slowed.length > 0 && card('Held back', holds(slowed, region))),
      card('Members', group.members.length > 0 ? members(group.members, region) : empty('No consumer is in the group')),
      h('div.stack', group.topics.length > 1 && card('Topics', topics(group.topics, region))),
      card('Partitions', [group.partitions.total > 0 ? partitions(group.partitions.items) : empty('It has no partitions and no offsets'), pager(group.partitions)]),
    ];
  });
  return [heading(name, { parent: link('groups', 'Groups'), actions }), region];
}

function partitions(items) {
  return table([
    ['Topic', (p) => [topicLink(p.topic), p.end_offset === null && badge('not served', 'critical'), p.expired && badge('expired unread', 'warning')], 'name'],
    ['Partition', (p) => p.partition, 'number'],
    ['Assigned to', (p) => (p.client_id || p.member ? h('span', { title: p.member }, p.client_id || p.member) : muted(none)), 'name'],
    ['Committed', (p) => offset(p.committed_offset), 'number'],
    ['Next offset', (p) => offset(p.end_offset), 'number'],
    ...lagColumns,
  ], items);
}

function buttons(group) {
  const steer = (action, about, outcome) => button(action, () => ask({
    title: `${action} ${group.name}?`,
    body: h('p', about),
    action,
    run: () => post(path`groups/${group.name}/${action.toLowerCase()}`).then(() => `${group.name} ${outcome}.`),
  }));
  return [
    button('Reset offsets', () => reset(group)),
    group.frozen ? steer('Unfreeze', 'Its partitions are shared out evenly again as members come and go.', 'is no longer frozen')
      : steer('Freeze', 'No member has a partition taken from it until you unfreeze the group, so members that join may get none.', 'is frozen'),
    steer('Rebalance', 'Its partitions are shared out again once, even if it is frozen. Members may pause meanwhile.', 'rebalances'),
    button('Delete', () => deleteGroup(group), 'danger'),
  ];
}

function deleteGroup({ name, member_count: members }) {
  ask({
    title: `Delete group ${name}?`,
    body: [
      h('p', 'Its offsets are deleted for good. Consumers that join it later begin where their own settings say.'),
      members > 0 && note('warning', `It has ${plural(members, 'member')}, which must stop first.`),
    ],
    action: 'Delete group',
    danger: true,
    async run() {
      await remove(path`groups/${name}`);
      go('groups');
      return `${name} is deleted.`;
    },
  });
}
