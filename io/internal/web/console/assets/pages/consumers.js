// Who reads a topic, and how far behind they are.
import { get, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ago, bytes, count, none, plural, seconds } from '../lib/format.js';
import { live } from '../lib/live.js';
import { longTable } from '../lib/table.js';
import { badge, card, empty, groupLink, link, muted, row, silentBrokers, topicLink } from '../lib/ui.js';

export const lagRecords = (lag) => (lag ? `${lag.estimate ? 'about ' : ''}${count(lag.records)}${lag.unknown_partitions > 0 ? ' or more' : ''}` : none);
export const lagAge = (lag) => (lag?.records > 0 ? seconds(lag.seconds) : none);

export const lagColumns = [
  ['Lag', (item) => lagRecords(item.lag), 'number'],
  ['Oldest unread', (item) => [lagAge(item.lag), item.lag?.records > 0 && item.lag.place && muted(` · ${item.lag.place}`)], 'number'],
];

export function stateBadges({ state, frozen }) {
  return [badge(state.replace(/\B[A-Z]/g, ' $&').toLowerCase(), { Stable: 'good', Empty: '', Dead: '' }[state] ?? 'warning'), frozen && badge('frozen', 'notice')];
}

export const client = (c) => [c.client_id || muted('no client id'), h('small', `${c.principal} at ${c.host}`)];

export function held({ held: hold }) {
  return hold ? [hold.reason, h('small', hold.rule && [link('rules', `Rule ${hold.rule}`), ', '], ago(hold.at))] : muted(none);
}

export function consumersTab({ name }) {
  const groups = longTable([['Group', (g) => groupLink(g.name), 'name'], ['State', stateBadges, 'nowrap'], ['Members', (g) => count(g.member_count), 'number'], ...lagColumns]);
  const readers = longTable([
    ['Client', client, 'name'],
    ['Groups', (r) => (r.groups?.length > 0 ? row(r.groups.map(groupLink)) : muted('none')), 'name'],
    ...lagColumns,
    ['Read', (r) => [bytes(r.bytes), h('small', ago(r.last_seen))], 'number'],
    ['Held back', held, 'name'],
  ]);
  return live(() => get(path`topics/${name}/consumers`), (c, region) => [
    card('Groups', c.groups.length > 0 ? groups(c.groups, region) : empty('No group reads it')),
    c.readers.length > 0 && card('Clients that fetched in the last 5 minutes', readers(c.readers, region)),
    c.views.length > 0 && card(`${plural(c.views.length, 'view')} of it`, h('div.padded.row', c.views.map(topicLink))),
    silentBrokers(c.silent_brokers),
  ]);
}
