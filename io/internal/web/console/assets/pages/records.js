// Browsing records, which may hold any bytes.
import { get, path, query } from '../lib/api.js';
import { show } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { field, input, partitionsOf, valuesOf } from '../lib/form.js';
import { bytes, count, offset, plural, time } from '../lib/format.js';
import { placeFields, placeOf } from '../lib/place.js';
import { paged, pageRows, table } from '../lib/table.js';
import { badge, button, card, empty, facts, muted, note } from '../lib/ui.js';

// A page of the API holds 1 MiB, so this leaves room for all its rows. A record that is opened is read again with more.
export const listedBytes = 4096;
const openedBytes = 256 * 1024;
// Few of the newest records may match a filter, so more are looked through.
export const filteredTail = 1000;

export function recordsTab(topic) {
  const onsubmit = (event) => {
    event.preventDefault();
    asked = valuesOf(form);
    list.rewind();
  };
  const form = h('form.toolbar', { onsubmit },
    placeFields('Begin at', [['newest', 'The newest'], ['start', 'The oldest']]),
    field('Partitions', input('partitions', { placeholder: 'all' })),
    field('Filter', input('filter', { placeholder: 'key startsWith "eu-"' })),
    h('button', 'Show records'));
  let asked = valuesOf(form);
  const list = paged((page) => browse(topic, asked, page), (page, pager) => [
    page.items.length > 0 ? recordTable(topic.name, page.items) : nothingFound(page),
    page.unserved_partitions.length > 0 && note('warning', `${plural(page.unserved_partitions.length, 'partition was', 'partitions were')} passed over as not served.`),
    pager(page, page.scanned > 0 && page.summary),
  ], { every: 0 });
  return card(null, [form, list]);
}

async function browse(topic, asked, page) {
  const partitions = partitionsOf(asked.partitions), filter = asked.filter.trim();
  const tail = filter || topic.kind === 'view' ? filteredTail : Math.max(1, Math.floor(pageRows / (partitions?.length ?? topic.partitions)));
  const newest = asked.place === 'newest', from = newest ? `-${tail}` : placeOf(asked);
  const parameters = query({ ...page, from, filter, field_bytes: listedBytes }) + (partitions ?? []).map((p) => `&partition=${p}`).join('');
  const found = await get(path`topics/${topic.name}/records` + parameters);
  // The API goes partition by partition. Only a list that is whole can be put in order of time.
  const byTime = newest && page.after === '' && found.next === '';
  if (byTime) found.items.reverse().sort((a, b) => Number(b.timestamp_ms) - Number(a.timestamp_ms));
  found.summary = [
    filter ? `${plural(found.items.length, 'match', 'matches')} in ${plural(found.scanned, 'record')}` : plural(found.items.length, 'record'),
    newest && `from the last ${count(tail)} of each partition`,
    byTime ? 'newest first' : 'by partition and offset',
  ].filter(Boolean).join(', ');
  return found;
}

function nothingFound(page) {
  if (page.next !== '') return empty('Nothing so far', 'The search goes on with Next.');
  return page.scanned > 0 ? empty('No record matches') : empty('No records here', 'Nothing has been written at or after that place, or it has expired.');
}

export function recordTable(topic, records) {
  // A click anywhere in a row opens it, unless that has selected some text.
  const onclick = ({ target }) => {
    if (!target.closest('button') && getSelection().isCollapsed) target.closest('tr')?.querySelector('button')?.click();
  };
  return h('div.records', { onclick }, table([
    ['Partition', (r) => r.partition, 'number'],
    ['Offset', (r) => button(offset(r.offset), () => open(topic, r), 'link', `Open offset ${r.offset} of partition ${r.partition}`), 'number'],
    ['Time', (r) => time(r.timestamp_ms, { millis: true }), 'nowrap'],
    ['Key', (r) => glimpse(r.key)],
    records.some((r) => r.headers.length > 0) &&
      ['Headers', (r) => h('code.clipped', r.headers.slice(0, 8).map((header) => `${brief(header.key)}=${brief(header.value)}`).join(' '))],
    ['Value', (r) => glimpse(r.value), 'wide'],
  ], records));
}

const bytesOf = (f) => (f.text === undefined ? Uint8Array.from(atob(f.base64 ?? ''), (c) => c.charCodeAt(0)) : new TextEncoder().encode(f.text));
const hex = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, '0')).join(' ');
const brief = (f) => (f === null ? 'null' : f.text?.slice(0, 300).replaceAll('\n', '\\n') ?? hex(bytesOf(f).slice(0, 100)));

function glimpse(f) {
  if (f === null || f.bytes === 0) return muted(f ? 'empty' : 'null');
  return h('code.clipped', f.text === undefined && [badge('binary'), ' '], brief(f));
}

function dump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const line = data.subarray(at, at + 16);
    const text = Array.from(line, (byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : '.')).join('');
    lines.push(`${at.toString(16).padStart(6, '0')}  ${hex(line).padEnd(47)}  ${text}`);
  }
  return lines.join('\n');
}

// indented lays JSON out token by token. To parse and write it again would round numbers and drop repeated keys.
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  const depthMax = 32;
  let depth = 0;
  const line = (by) => `\n${'  '.repeat(Math.min((depth += by), depthMax))}`;
  const layouts = { '{': () => `{${line(1)}`, '[': () => `[${line(1)}`, '}': () => `${line(-1)}}`, ']': () => `${line(-1)}]`, ',': () => `,${line(0)}`, ':': () => ': ' };
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => layouts[token]?.() ?? token.trim());
}

function whole(title, f) {
  if (f === null) return h('h3', title, ' ', muted('null'));
  const text = f.text === undefined ? null : indented(f.text);
  const asBytes = h('details.bytes', h('summary', { onclick: () => asBytes.children.length === 1 && asBytes.append(h('pre.dump', dump(bytesOf(f)))) }, 'As bytes'));
  return h('div.field',
    h('h3', title, ' ', muted(bytes(f.bytes), f.truncated && `, of which the first ${bytes(bytesOf(f).length)} are shown`)),
    f.bytes > 0 && (text === null ? h('pre.dump', { tabindex: 0 }, dump(bytesOf(f))) : [h('pre', { tabindex: 0 }, text), asBytes]));
}

async function open(topic, listed) {
  let record = listed;
  if ([listed.key, listed.value, ...listed.headers.flatMap(Object.values)].some((f) => f?.truncated)) {
    const asked = { partition: listed.partition, from: listed.offset, limit: 1, field_bytes: openedBytes };
    // If it cannot be read again, its beginning is shown, and marked as that.
    const again = await get(path`topics/${topic}/records`, asked).catch(() => null);
    record = again?.items.find((r) => r.offset === listed.offset) ?? listed;
  }
  const text = (f) => h('code', f === null ? muted('null') : [f.text ?? [badge('binary'), ' ', hex(bytesOf(f))], f.truncated && '…']);
  show(`Offset ${record.offset} of partition ${record.partition}`, [
    facts(['Time', time(record.timestamp_ms, { millis: true })], ['Key', text(record.key)]),
    record.headers.length > 0 && h('div.field', h('h3', 'Headers'), facts(...record.headers.map((header) => [text(header.key), text(header.value)]))),
    whole('Value', record.value),
  ]);
}
