// A topic or a view, and the tabs under it.
import { get, path, post, query, remove } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { field, input } from '../lib/form.js';
import { bytes, count, offset, plural } from '../lib/format.js';
import { live } from '../lib/live.js';
import { paged, table } from '../lib/table.js';
import { badge, brokerLink, button, card, facts, go, heading, link, note, row, stats, tabs, topicLink } from '../lib/ui.js';
import { consumersTab } from './consumers.js';
import { recordsTab } from './records.js';
import { settingsTab } from './settings.js';
import { sizeColumns } from './topics.js';

const sections = new Map([['records', recordsTab], ['partitions', partitionsTab], ['consumers', consumersTab], ['settings', settingsTab]]);

export function topicPage({ item: name, tab }) {
  const current = sections.has(tab) ? tab : 'records';
  const [actions, below] = [row(), h('div.stack')];
  const summary = live(() => get(path`topics/${name}`), (topic) => {
    // The tabs hold what the user has typed, so they are made once.
    if (!below.hasChildNodes()) {
      fill(actions, buttons(topic));
      fill(below, tabs(path`topics/${name}`, ['Records', 'Partitions', 'Consumers', 'Settings'], current), sections.get(current)(topic));
    }
    return [topic.kind === 'view' ? definition(topic) : sizes(topic), topic.unserved_partitions > 0 &&
      note('critical', `${plural(topic.unserved_partitions, 'partition is', 'partitions are')} not served, because a broker or a directory is gone.`)];
  });
  return [heading(name, { parent: link('topics', 'Topics'), actions }), summary, below];
}

function sizes({ size, partitions, measured_partitions: measured, settings }) {
  return stats(
    ['Records', count(size?.records), measured < partitions ? `in ${count(measured)} of ${count(partitions)} partitions` : `in ${plural(partitions, 'partition')}`],
    ['Memory', bytes(size?.memory_bytes), 'read without the disk'],
    ['Disk', bytes(size?.disk_bytes), 'on the brokers'],
    ['Tier', bytes(size?.tier_bytes), settings['archive.source'] ? `archived from ${settings['archive.source']}` : 'uploaded']);
}

function definition({ settings, partitions }) {
  return card(null, facts(
    settings['view.of'] && ['View of', topicLink(settings['view.of'])],
    settings['view.filter'] && ['Filter', h('code', settings['view.filter'])],
    ['Partitions', count(partitions)]));
}

function buttons(topic) {
  return [
    topic.kind !== 'view' && button('Create view', () => go(`views/new${query({ of: topic.name })}`)),
    topic.kind === 'topic' && button('Add partitions', () => grow(topic)),
    button('Delete', () => deleteTopic(topic), 'danger'),
  ];
}

function partitionsTab({ name, kind }) {
  return card(null, paged((page) => get(path`topics/${name}/partitions`, page), (page, pager) => [table([
    ['Partition', (p) => [h('span', p.partition), p.end_offset === null && badge('not served', 'critical'), p.gaps > 0 && badge(plural(p.gaps, 'gap'), 'warning')], 'nowrap'],
    ['Broker', (p) => p.broker > 0 && brokerLink(p.broker), 'nowrap'],
    ['First offset', (p) => offset(p.start_offset), 'number'],
    ['Next offset', (p) => offset(p.end_offset), 'number'],
    ...(kind === 'view' ? [] : sizeColumns),
  ], page.items), pager(page)]));
}

function grow({ name }) {
  ask({
    title: `Add partitions to ${name}`,
    body: field('Partitions in all', input('total', { type: 'number', min: 2, required: true }),
      'None can be taken away again. Producers will send some keys to another partition than before.'),
    action: 'Add partitions',
    run: ({ total }) => post(path`topics/${name}/partitions`, { total: Number(total) }).then((t) => `${name} has ${plural(t.partitions, 'partition')}.`),
  });
}

export function deleteTopic({ name, kind }) {
  const isView = kind === 'view';
  ask({
    title: `Delete ${kind} ${name}?`,
    body: h('p', isView ? 'Its consumers stop, and lose their offsets. The records stay in the base topic.' : 'Its records are deleted for good, from the disks and from the tier.'),
    action: `Delete ${kind}`,
    danger: true,
    confirm: name,
    async run() {
      await remove(path`topics/${name}`);
      go(isView ? 'views' : 'topics');
      return `${name} is deleted.`;
    },
  });
}
