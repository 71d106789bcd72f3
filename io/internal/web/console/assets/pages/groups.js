import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { searchBox } from '../lib/form.js';
import { count } from '../lib/format.js';
import { paged, table } from '../lib/table.js';
import { brokerLink, card, empty, groupLink, heading, silentBrokers } from '../lib/ui.js';
import { lagColumns, stateBadges } from './consumers.js';

export function groupsPage() {
  let search = '';
  const list = paged((page) => get('groups', { ...page, search, lag: true }), (page, pager) => [
    page.total > 0 ? table([
      ['Name', (g) => groupLink(g.name), 'name'],
      ['State', stateBadges, 'nowrap'],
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
