import { get, optional, post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { bytes, count, none, plural, sum } from '../lib/format.js';
import { live } from '../lib/live.js';
import { longTable, sample } from '../lib/table.js';
import { badge, brokerLink, button, card, heading, muted, note, silentBrokers } from '../lib/ui.js';
import { drainButton } from './broker-actions.js';

export function brokersPage() {
  const nodes = longTable([
    ['Node', (n) => [brokerLink(n.id), h('small', n.address || n.cluster_address)], 'nowrap'],
    ['State', stateBadge, 'nowrap'],
    ['Roles', (n) => n.roles.join(', ')],
    ['Disks', (n) => (n.disks.length > 0 ? [h('span', plural(n.disks.length, 'directory', 'directories')), diskBadge(worst(n.disks))] : muted(none)), 'nowrap'],
    ['Partitions', (n) => count(n.partitions), 'number'],
    ['Not yet synced', (n) => exposed(n.disks), 'number'],
    ['Actions', (n) => drainButton(n, 'small'), 'actions'],
  ]);
  return [
    heading('Brokers', { about: 'Every node of the cluster, with its state and the health of its disks.', actions: button('Rebalance', rebalance) }),
    live(loadNodes, (cluster, region) => [
      card(null, nodes(cluster.nodes, region)),
      cluster.moving_partitions > 0 && note('notice', `${plural(cluster.moving_partitions, 'partition is', 'partitions are')} still to move.`),
      cluster.unserved_partitions > 0 && note('critical', `${plural(cluster.unserved_partitions, 'partition is', 'partitions are')} not served.`),
      silentBrokers(cluster.silent),
    ], { every: 2000 }),
  ];
}

// loadNodes joins what the master knows of each directory with its broker's own report, if there is one.
export async function loadNodes() {
  const [cluster, reports] = await Promise.all([get('cluster'), optional(get('cluster/directories'))]);
  for (const node of cluster.nodes) {
    node.alone = cluster.nodes.length === 1;
    node.disks = node.directories.map((d) => ({ ...d, report: reports?.items.find((r) => r.broker === node.id && r.name === d.name) }));
  }
  return { ...cluster, silent: reports?.silent_brokers };
}

export function stateBadge(node) {
  if (node.state === 'draining' && node.partitions + node.group_partitions === 0) return badge('drained', 'notice');
  return badge(node.state, { online: 'good', joining: 'notice', offline: 'critical', lost: 'critical', removed: '' }[node.state] ?? 'warning');
}

export function exposed(disks) {
  const stores = disks.flatMap((d) => d.report?.stores ?? []);
  return stores.length > 0 ? bytes(sum(stores, (store) => store.exposed_bytes)) : none;
}

// conditions is in order of gravity.
const conditions = [
  ['absent', 'critical', (d) => d.state === 'absent'],
  ['fenced', 'critical', (d) => d.state === 'fenced' || d.report?.write_fence || d.report?.read_fence],
  ['failing', 'critical', (d) => d.state === 'failing'],
  ['full', 'critical', (d) => d.report?.stores.some((store) => store.full)],
  ['rebuilding', 'warning', (d) => d.report?.rebuilding],
  ['degraded', 'critical', (d) => d.report?.degraded],
  ['draining', 'warning', (d) => d.state === 'draining'],
  ['no report', '', (d) => !d.report],
  ['sound', 'good', () => true],
];

const gravity = (disk) => conditions.findIndex(([, , holds]) => holds(disk));
const worst = (disks) => disks.toSorted((a, b) => gravity(a) - gravity(b))[0];
export const diskBadge = (disk) => badge(...conditions[gravity(disk)].slice(0, 2));

function rebalance() {
  const columns = [['Topic', (m) => m.topic, 'name'], ['Partition', (m) => m.partition, 'number'], ['From', (m) => `Node ${m.from}`], ['To', (m) => `Node ${m.to}`]];
  ask({
    title: 'Rebalance the brokers',
    body: h('p', 'A partition moves through the tier, and refuses writes for a moment with an error that clients retry.'),
    action: 'Rebalance',
    async preview() {
      const moves = (await post('cluster/rebalance', { dry_run: true })) ?? [];
      return moves.length > 0 ? sample(columns, moves) : note('good', 'The load is even: nothing would move.');
    },
    run: async () => `${plural((await post('cluster/rebalance'))?.length ?? 0, 'move')} begun.`,
  });
}
