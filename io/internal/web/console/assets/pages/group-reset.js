// Resetting a group's offsets, after a dry run.
import { path, post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { field, fields, input, partitionsOf, select } from '../lib/form.js';
import { count, offset, plural, sum } from '../lib/format.js';
import { placeFields, placeOf } from '../lib/place.js';
import { sample } from '../lib/table.js';
import { muted, note } from '../lib/ui.js';

export function reset(group) {
  const send = (values, dryRun) => post(path`groups/${group.name}/reset`, {
    to: placeOf(values),
    topics: values.topic ? [values.topic] : undefined,
    partitions: partitionsOf(values.partitions),
    dry_run: dryRun,
  });
  ask({
    title: `Reset the offsets of ${group.name}`,
    body: [
      group.member_count > 0 && note('warning', `It has ${plural(group.member_count, 'member')}. A dry run works now, and the reset once the group is empty.`),
      fields(placeFields('Read next from', [['start', 'The oldest record'], ['end', 'The end']])),
      fields(
        field('Topic', select('topic', [['', 'All that it has committed to'], ...group.topics.map((t) => t.topic)])),
        field('Partitions', input('partitions', { placeholder: 'all' }))),
    ],
    action: 'Reset offsets',
    danger: true,
    preview: async (values) => plan(await send(values, true)),
    run: async (values) => `${group.name} is reset in ${plural((await send(values, false)).length, 'partition')}.`,
  });
}

function plan(moves) {
  const again = -sum(moves.filter((m) => m.records < 0), (m) => m.records), skipped = sum(moves.filter((m) => m.records > 0), (m) => m.records);
  const effect = ({ records }) => (records === 0 ? muted('none') : records < 0 ? `${count(-records)} read again` : `${count(records)} skipped`);
  return [
    h('p', h('strong', `${plural(again || 0, 'record')} would be read again, and ${count(skipped)} skipped.`), ' Nothing has changed yet.'),
    sample([
      ['Topic', (m) => m.topic, 'name'],
      ['Partition', (m) => m.partition, 'number'],
      ['From', (m) => offset(m.from), 'number'],
      ['To', (m) => offset(m.to), 'number'],
      ['Records', effect, 'number'],
    ], moves),
  ];
}
