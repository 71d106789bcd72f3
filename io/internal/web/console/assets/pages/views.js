import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { searchBox } from '../lib/form.js';
import { count } from '../lib/format.js';
import { paged, table } from '../lib/table.js';
import { button, card, empty, go, heading, topicLink } from '../lib/ui.js';
import { deleteTopic } from './topic.js';
import { unservedBadge } from './topics.js';

export function viewsPage() {
  let search = '';
  const create = () => go('views/new');
  const list = paged((page) => get('topics', { ...page, kind: 'view', search }), (page, pager) => {
    if (page.total === 0 && search) return empty('No view has that in its name');
    if (page.total === 0) return empty('There are no views yet', 'A view stores nothing. Any Kafka client subscribes to it by name, and gets only what matches.', button('Create a view', create));
    return [table([
      ['Name', (v) => [topicLink(v.name), unservedBadge(v)], 'name'],
      ['Of', (v) => v.settings['view.of'] && topicLink(v.settings['view.of']), 'name'],
      ['Filter', (v) => h('code.clipped', v.settings['view.filter']), 'wide'],
      ['Partitions', (v) => count(v.partitions), 'number'],
      ['Actions', (v) => button('Delete', () => deleteTopic(v), 'small.danger', `Delete ${v.name}`), 'actions'],
    ], page.items), pager(page)];
  });
  const box = searchBox('Search views', (text) => {
    search = text;
    list.rewind();
  });
  return [
    heading('Views', { about: 'Read-only topics that show the records of another which match a filter.', actions: button('Create view', create, 'primary') }),
    card(null, [h('div.toolbar', box), list]),
  ];
}
