import { Problem } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, none, plural } from '../lib/format.js';
import { live } from '../lib/live.js';
import { table } from '../lib/table.js';
import { card, facts, heading, link, muted } from '../lib/ui.js';
import { activity } from './activity.js';
import { directoryButtons, nodeButtons } from './broker-actions.js';
import { diskBadge, exposed, loadNodes, stateBadge } from './brokers.js';

export function brokerPage({ item }) {
  async function load() {
    const cluster = await loadNodes();
    const node = cluster.nodes.find((n) => String(n.id) === item);
    if (!node) throw new Problem(`the cluster has no node ${item}`, 'unknown_node', 404);
    return { cluster, node };
  }
  return [
    heading(`Node ${item}`, { parent: link('brokers', 'Brokers') }),
    live(load, ({ cluster, node }) => [card('Status', status(cluster, node), nodeButtons(node)), node.disks.length > 0 && card('Data directories', disks(node))], { every: 2000 }),
    activity(item),
  ];
}

function status(cluster, node) {
  return facts(
    ['State', stateBadge(node)],
    ['Roles', node.roles.join(', ') + (cluster.active_master === node.id ? ' (the active master)' : '')],
    node.address && ['For clients', node.address],
    node.cluster_address && ['For other nodes', node.cluster_address],
    ['Holds', `${plural(node.partitions, 'partition')} and ${plural(node.group_partitions, 'group partition')}`],
    ...Object.entries({ ...cluster.settings, ...node.settings }).map(([name, value]) => [name, h('code', value)]));
}

function disks(node) {
  const raid = ({ report }) => (report ? report.raid.replace('raid', 'RAID ') || muted('none seen') : muted(none));
  const fences = ({ report }) => [report?.write_fence && h('small', 'Writes: ', report.write_fence), report?.read_fence && h('small', 'Reads: ', report.read_fence)];
  return table([
    ['Directory', (d) => [h('code', d.name), fences(d)], 'name'],
    ['Health', diskBadge],
    ['Array', raid, 'nowrap'],
    ['Partitions', (d) => count(d.partitions), 'number'],
    ['Not yet synced', (d) => exposed([d]), 'number'],
    ['Actions', (d) => directoryButtons(node, d), 'actions'],
  ], node.disks);
}
