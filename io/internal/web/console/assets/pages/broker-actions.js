// What can be done to a node and to its directories. Each button is there only when it makes sense.
import { post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { checkbox, field, select } from '../lib/form.js';
import { offset, plural, time } from '../lib/format.js';
import { sample } from '../lib/table.js';
import { button, go, note } from '../lib/ui.js';

const serves = (node) => node.roles.includes('broker') && ['online', 'read-only', 'write-only', 'draining'].includes(node.state);

export function drainButton(node, style) {
  if (!serves(node)) return null;
  if (node.state === 'draining') return button('Put online', () => putOnline(node), style, `Put online node ${node.id}`);
  return !node.alone && button('Drain', () => drain(node), style, `Drain node ${node.id}`);
}

export function nodeButtons(node) {
  return [
    serves(node) && button('Set state', () => restrict(node), 'small'),
    drainButton(node, 'small'),
    node.state === 'offline' && node.partitions > 0 && button('Declare lost', () => fail(node), 'small.danger'),
    ['offline', 'lost'].includes(node.state) && button('Remove', () => removeNode(node), 'small.danger'),
  ];
}

export function directoryButtons(node, disk) {
  const fenced = disk.state === 'fenced' || Boolean(disk.report?.write_fence || disk.report?.read_fence);
  const order = (text, verb, about) => button(text, () => ask({
    title: `${text}: ${disk.name}`,
    body: h('p', about),
    action: text,
    run: () => post(`directories/${verb}?broker=${node.id}`, { name: disk.name }).then(() => `${text}: done.`),
  }), 'small', `${text}: ${disk.name}`);
  return [
    fenced && order('Release', 'release', 'The broker recovers the directory and uses it again. Do this once its disk is mended.'),
    serves(node) && disk.state === 'draining' && order('Stop draining', 'undrain', 'It takes new partitions again. Those that have left stay where they are.'),
    serves(node) && disk.state === 'sound' && node.disks.length > 1 && order('Drain', 'drain', 'Its partitions move to the other directories.'),
    (fenced || disk.state === 'absent') && disk.partitions > 0 && button('Declare lost', () => fail(node, disk), 'small.danger', `Declare lost: ${disk.name}`),
  ];
}

const setState = (node, state) => post(`brokers/${node.id}/state`, { state }).then(() => `Node ${node.id} is ${state}.`);

function drain(node) {
  ask({
    title: `Drain node ${node.id}?`,
    body: h('p', `It hands its ${plural(node.partitions, 'partition')} and its groups to the other brokers, through the tier. `,
      'No record is lost, and clients follow by themselves. It stays empty until you put it online.'),
    action: 'Drain',
    run: () => setState(node, 'draining'),
  });
}

function putOnline(node) {
  ask({
    title: `Put node ${node.id} online?`,
    body: h('p', 'It takes new partitions again. Those that have left come back only with a rebalance.'),
    action: 'Put online',
    run: () => setState(node, 'online'),
  });
}

function restrict(node) {
  const states = [['online', 'online: serves everything'], ['read-only', 'read-only: refuses writes'], ['write-only', 'write-only: refuses reads']];
  ask({
    title: `Set the state of node ${node.id}`,
    body: field('State', select('state', states, node.state), 'Its partitions stay where they are. The state lasts through restarts.'),
    action: 'Set state',
    run: ({ state }) => setState(node, state),
  });
}

function fail(node, disk) {
  const declare = (dryRun) => post(`brokers/${node.id}/fail`, { directory: disk?.id ?? '', dry_run: dryRun });
  ask({
    title: `Declare ${disk ? disk.name : `node ${node.id}`} lost?`,
    body: h('p', 'Its partitions reopen elsewhere without the records that the tier lacks, and each gap enters the loss ledger. If the disk can come back, wait for it instead.',
      !disk && node.voter && ' It also stops voting as a master.'),
    action: 'Declare lost',
    danger: true,
    confirm: `node ${node.id}`,
    async preview() {
      const risks = (await declare(true)) ?? [];
      return risks.length === 0 ? note('good', 'No partition waits for it.') : sample([
        ['Topic', (r) => r.topic, 'name'],
        ['Partition', (r) => r.partition, 'number'],
        ['Given up from offset', (r) => offset(r.first_offset), 'number'],
        ['What arrived since', (r) => time(r.since), 'nowrap'],
      ], risks);
    },
    run: () => declare(false).then(() => 'Its partitions reopen elsewhere. The loss ledger says what to send again.'),
  });
}

function removeNode(node) {
  ask({
    title: `Remove node ${node.id}?`,
    body: [
      h('p', 'It leaves the cluster, and its data directories are refused for good.'),
      checkbox('force', 'Give up any records that only its disks have'),
    ],
    action: 'Remove',
    danger: true,
    confirm: `node ${node.id}`,
    async run(values) {
      await post(`brokers/${node.id}/remove`, { force: 'force' in values });
      go('brokers');
      return `Node ${node.id} is removed.`;
    },
  });
}
