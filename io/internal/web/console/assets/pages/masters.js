import { get, post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { none } from '../lib/format.js';
import { live } from '../lib/live.js';
import { table } from '../lib/table.js';
import { badge, brokerLink, button, card, heading, muted, note, stats } from '../lib/ui.js';

const runs = (node) => !['offline', 'lost', 'removed'].includes(node.state);

export function mastersPage() {
  return [
    heading('Masters', { about: 'They agree on the metadata. One is active, and a majority must run.' }),
    live(() => get('cluster'), render, { every: 2000 }),
  ];
}

function render({ nodes, active_master: active }) {
  const masters = nodes.filter((n) => n.voter || (n.roles.includes('master') && n.state !== 'removed'));
  const voters = masters.filter((n) => n.voter);
  const spare = voters.filter(runs).length - Math.floor(voters.length / 2) - 1;
  const standing = (n) => {
    if (n.id === active) return badge('active', 'good');
    if (!runs(n)) return badge(n.state, 'critical');
    return n.voter ? badge(active ? 'standby' : 'unknown') : badge('no vote', 'warning');
  };
  return [
    stats(
      ['Active master', active ? `Node ${active}` : 'None', null, active ? '' : 'critical'],
      active > 0 && ['Voters running', `${voters.filter(runs).length} of ${voters.length}`],
      active > 0 && ['Masters to spare', Math.max(spare, 0), null, spare < 1 && voters.length > 1 ? 'warning' : '']),
    card(null, table([
      ['Master', (n) => brokerLink(n.id), 'nowrap'],
      ['Standing', standing],
      ['Address for other nodes', (n) => n.cluster_address || muted(none)],
      ['Actions', (n) => active > 0 && n.id !== active && n.voter && (runs(n)
        ? button('Make active', () => transfer(n, active), 'small', `Make active: node ${n.id}`)
        : button('Take its vote', () => removeVote(n), 'small.danger', `Take its vote: node ${n.id}`)), 'actions'],
    ], masters)),
    !active && note('critical', 'No master answers this node, so the list may be out of date. Nothing can be changed or uploaded until one does.'),
  ];
}

function transfer(node, active) {
  ask({
    title: `Make node ${node.id} the active master?`,
    body: h('p', `Node ${active} hands over to it. Producers and consumers go on meanwhile.`),
    action: 'Switch over',
    run: () => post('masters/transfer', { to: node.id }).then((cluster) => `Node ${cluster.active_master} is the active master.`),
  });
}

function removeVote(node) {
  ask({
    title: `Take the vote of node ${node.id}?`,
    body: h('p', 'The majority is then counted without it. Start its replacement first, and correct --masters for the next starts.'),
    action: 'Take its vote',
    danger: true,
    run: () => post(`masters/${node.id}/remove`).then(() => `Node ${node.id} no longer votes.`),
  });
}
