import { get, optional } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { searchBox } from '../lib/form.js';
import { count } from '../lib/format.js';
import { paged, table } from '../lib/table.js';
import { badge, brokerLink, card, empty, groupLink, heading, silentBrokers } from '../lib/ui.js';
import { lagColumns, stateBadge } from './consumers.js';

export const frozenGroups = async () => (await optional(get('frozen-groups')))?.frozen ?? [];

export function groupsPage() {
  let search = '';
  const load = (page) => Promise.all([get('groups', { ...page, search, lag: true }), frozenGroups()]);
  const list = paged(load, ([page, frozen], pager) => [
    page.total > 0 ? table([
      ['Name', (g) => groupLink(g.name), 'name'],
      ['State', (g) => [stateBadge(g), frozen.includes(g.name) && badge('frozen', 'notice')], 'nowrap'],
      ['Protocol', (g) => g.protocol],
      ['Coordinator', (g) => brokerLink(g.coordinator), 'nowrap'],
      ['Members', (g) => count(g.member_count), 'number'],
      ...lagColumns,
    ], page.items) : search ? empty('No group has that in its name') : empty('There are no groups yet', 'One appears when a consumer joins it, or commits an offset.'),
    pager(page),
    silentBrokers(page.silent_brokers),
  ]);
  const box = searchBox('Search groups', (text) => {
    search = text;
    list.rewind();
  });
  return [heading('Groups', { about: 'Consumer groups, and how far behind they are.' }), card(null, [h('div.toolbar', box), list])];
}
