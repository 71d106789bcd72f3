import { get, path, post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { field, fields, input, searchBox } from '../lib/form.js';
import { bytes, count, none } from '../lib/format.js';
import { paged, table } from '../lib/table.js';
import { badge, button, card, empty, go, heading, muted, topicLink } from '../lib/ui.js';
import { changed, editorOf } from './settings.js';

// defaults has what a topic gets unless it is told otherwise, for the settings that are asked for at once.
const defaults = { 'retention.ms': '604800000', durability: 'acks' };

export const sizeColumns = [
  ['Records', (t) => count(t.size?.records), 'number'],
  ['Memory', (t) => bytes(t.size?.memory_bytes), 'number'],
  ['Disk', (t) => bytes(t.size?.disk_bytes), 'number'],
  ['Tier', (t) => bytes(t.size?.tier_bytes), 'number'],
];

export const unservedBadge = (t) => t.unserved_partitions > 0 && badge(`${count(t.unserved_partitions)} not served`, 'critical');

const setting = (name) => (t) => {
  if (t.kind === 'view') return muted(none);
  return name in t.settings ? editorOf(name).write(t.settings[name]) : muted('default');
};

export function topicsPage() {
  let search = '';
  const list = paged((page) => get('topics', { ...page, search }), (page, pager) => {
    if (page.total === 0 && search) return empty('No topic has that in its name');
    if (page.total === 0) return empty('There are no topics yet', 'Create one here, or let a producer do it by writing to it.', button('Create a topic', create));
    return [table([
      ['Name', (t) => [topicLink(t.name), t.kind !== 'topic' && badge(t.kind, 'notice'), unservedBadge(t)], 'name'],
      ['Partitions', (t) => count(t.partitions), 'number'],
      ['Retention', setting('retention.ms'), 'nowrap'],
      ['Durability', setting('durability')],
      ...sizeColumns,
    ], page.items), pager(page)];
  });
  const box = searchBox('Search topics', (text) => {
    search = text;
    list.rewind();
  });
  return [heading('Topics', { actions: button('Create topic', create, 'primary') }), card(null, [h('div.toolbar', box), list])];
}

function create() {
  ask({
    title: 'Create a topic',
    body: [
      field('Name', input('name', { required: true, maxlength: 249 }), 'Letters, digits, dots, dashes and underscores.'),
      fields(
        field('Partitions', input('partitions', { type: 'number', min: 1, placeholder: 'the default' }), 'More can be added later.'),
        field('Retention', editorOf('retention.ms').control('retention.ms', defaults['retention.ms']), 'Such as 12h, 30d or forever.')),
      field('Durability', editorOf('durability').control('durability', defaults.durability), 'When a record is acknowledged.'),
    ],
    action: 'Create',
    async run(values) {
      const name = values.name.trim();
      await post('topics', { name, partitions: values.partitions ? Number(values.partitions) : undefined, settings: changed(defaults, values) });
      go(path`topics/${name}`);
      return `Topic ${name} is created.`;
    },
  });
}
