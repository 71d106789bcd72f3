// Making a view, with a preview of its filter.
import { get, optional, path, post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { field, fields, input, settled, textarea } from '../lib/form.js';
import { count, plural } from '../lib/format.js';
import { explain, live } from '../lib/live.js';
import { pager } from '../lib/table.js';
import { card, empty, failure, go, heading, link, row, toast } from '../lib/ui.js';
import { filteredTail, listedBytes, recordTable } from './records.js';

const previewRows = 20;

export function newViewPage({ search }) {
  const name = input('name', { required: true, maxlength: 249 });
  const base = input('of', { required: true, list: 'topics', value: search.get('of') });
  const filter = textarea('filter', { required: true, placeholder: 'headers.stream in ["ads", "clicks"] && key startsWith "eu-"' });
  const [suggestions, refusal, submit] = [h('datalist', { id: 'topics' }), h('div.stack'), h('button.primary', 'Create view')];
  let tried;

  async function suggest() {
    const found = await optional(get('topics', { search: base.value.trim(), limit: 50 }));
    const names = (found?.items ?? []).filter((t) => t.kind !== 'view').map((t) => t.name);
    fill(suggestions, names.map((value) => h('option', { value })));
    return found?.next !== '' || names.includes(base.value.trim());
  }

  async function tryFilter() {
    const [of, text] = [base.value.trim(), filter.value];
    filter.ariaInvalid = null;
    if (!(await suggest()) || of === '') return null;
    tried = text;
    const asked = { filter: text.trim() && text, from: `-${filteredTail}`, limit: previewRows, field_bytes: listedBytes };
    return { of, ...(await get(path`topics/${of}/records`, asked)) };
  }

  const preview = live(tryFilter, matches, { every: 0, failed: (problem, region) => fault(problem, tried, filter) ?? explain(problem, region) });
  base.oninput = filter.oninput = settled(() => preview.refresh({ forget: true }));

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const view = await post('views', { name: name.value.trim(), of: base.value.trim(), filter: filter.value });
      go(path`topics/${view.name}`);
      toast(`View ${view.name} is created.`);
    } catch (error) {
      fill(refusal, failure(error));
    }
    submit.disabled = false;
  }

  return [
    heading('Create a view', { parent: link('views', 'Views') }),
    h('form.card.padded.stack', { onsubmit },
      fields(field('Name', name), field('Base topic', base), suggestions),
      field('Filter', filter, 'A condition on key and headers. It cannot be changed afterwards.'),
      refusal, row(submit)),
    card('Preview', preview),
  ];
}

function matches(found) {
  if (!found) return empty('Choose a base topic', 'Recent records that match the filter will show here.');
  if (found.scanned === 0) return empty(`No records of ${found.of} were found to try it on`);
  return [
    found.items.length > 0 ? recordTable(found.of, found.items) : empty('No record matches'),
    pager(`${plural(found.items.length, 'match', 'matches')} in ${plural(found.scanned, 'record')}, from the last ${count(filteredTail)} of each partition`),
  ];
}

// fault marks the place that the message names. Columns count characters, and not UTF-16 units.
function fault(problem, text, control) {
  const [, line, column, message] = /line (\d+), column (\d+): (.*)/s.exec(problem.message) ?? [];
  if (!line) return null;
  control.ariaInvalid = 'true';
  const characters = [...(text.split('\n')[line - 1] ?? '')];
  return failure({ message: `Line ${line}, column ${column}: ${message}` },
    h('pre', characters.slice(0, column - 1).join(''), h('mark', characters[column - 1] ?? ' '), characters.slice(column).join('')));
}
