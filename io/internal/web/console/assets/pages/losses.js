import { get, post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { count, none, offset, plural, time } from '../lib/format.js';
import { live } from '../lib/live.js';
import { longTable } from '../lib/table.js';
import { badge, button, card, empty, heading, muted, topicLink } from '../lib/ui.js';

const causes = {
  unclean_stop: 'Unclean stop',
  damage: 'Damage on disk',
  tier_damage: 'Damage in the tier',
  restore: 'Restore',
  failover: 'Failover',
  source_expired: 'Expired at the source',
  groups_rewound: 'Commits undone',
};

const ofGroups = (loss) => loss.cause === 'groups_rewound';

export function lossesPage() {
  const entries = longTable([
    ['Entry', (l) => [h('span', l.id), !l.acknowledged && badge('new', 'warning')], 'nowrap'],
    ['Where', (l) => [ofGroups(l) ? 'Groups' : topicLink(l.topic), h('small', `partition ${l.partition}`)], 'name'],
    ['Cause', (l) => causes[l.cause] ?? l.cause],
    ['Offsets', (l) => (ofGroups(l) ? muted(none) : [offset(l.first_offset), h('small', `to ${offset(l.last_offset)}`)]), 'number'],
    ['Records at most', (l) => (ofGroups(l) ? muted(none) : count(l.records_max)), 'number'],
    ['Time span', (l) => [time(l.from), h('small', `to ${time(l.to)}`)], 'nowrap'],
    ['Actions', (l) => !l.acknowledged && button('Acknowledge', () => acknowledge(`entry ${l.id}`, { ids: [l.id] }), 'small', `Acknowledge entry ${l.id}`), 'actions'],
  ]);
  return [
    heading('Loss ledger', { about: 'Offsets whose records may be gone. Have producers send that time span again, and then acknowledge the entry.' }),
    live(() => get('losses'), (losses, region) => {
      if (losses.length === 0) return card(null, empty('Nothing has been lost', 'A crash, a failover or a damaged disk would be entered here, with the offsets and the time that it cost.'));
      const fresh = losses.filter((l) => !l.acknowledged);
      // Naming the last entry that was seen leaves out any that arrive meanwhile.
      const all = () => acknowledge(plural(fresh.length, 'entry', 'entries'), { through: fresh.at(-1).id });
      return card(`${plural(losses.length, 'entry', 'entries')}, ${count(fresh.length)} new`, entries([...fresh.toReversed(), ...losses.filter((l) => l.acknowledged).reverse()], region),
        fresh.length > 0 && button('Acknowledge all', all, 'small'));
    }, { every: 10_000 }),
  ];
}

function acknowledge(what, entries) {
  ask({
    title: `Acknowledge ${what}?`,
    body: h('p', 'What is acknowledged stays in the ledger, and no longer counts against the health of the cluster. That cannot be undone.'),
    action: 'Acknowledge',
    run: () => post('losses/acknowledge', entries).then((outcome) => `${count(outcome.acknowledged)} acknowledged, ${count(outcome.unacknowledged)} left.`),
  });
}
