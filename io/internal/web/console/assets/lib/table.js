// Tables show one page at a time, so that their cost does not follow the size of the cluster.
import { h } from './dom.js';
import { count } from './format.js';
import { live } from './live.js';
import { row } from './ui.js';

export const pageRows = 50;

// A column is [title, cell of an item, style]. The style is name, number, actions, nowrap or wide.
export function table(columns, items) {
  const shown = columns.filter(Boolean);
  return h('div.scroll', h('table',
    h('thead', h('tr', shown.map(([title, , style = '']) => h(`th.${style}`, { scope: 'col' }, style === 'actions' ? h('span.unseen', title) : title)))),
    h('tbody', items.map((item) => h('tr', shown.map(([, cell, style = '']) => h(`td.${style}`, cell(item))))))));
}

export function pager(summary, back, forward) {
  // A button that is disabled outright would drop the keyboard's focus on the last page.
  const step = (text, onclick) => h('button.small', { type: 'button', 'aria-disabled': !onclick && 'true', onclick: onclick || null }, text);
  return h('footer.pager', h('span', summary), (back || forward) && row(step('Previous', back), step('Next', forward)));
}

function showTop(region) {
  if (region.getBoundingClientRect().top < 0) region.scrollIntoView();
}

const range = (first, shown, total) => `${count(first + 1)}–${count(first + shown)} of ${count(total)}`;

// paged is a live region for a list that the API pages. load gets {limit, after}. render gets the
// answer, and a function that makes the pager of its page.
export function paged(load, render, options) {
  let cursors = [''];
  const turn = async (to) => {
    cursors = to;
    await region.refresh({ forget: true });
    showTop(region);
  };
  const region = live(async () => {
    const at = cursors;
    return { at, answer: await load({ limit: pageRows, after: at.at(-1) }) };
  }, ({ at, answer }) => render(answer, (page, summary) => {
    const back = at.length > 1 && (() => turn(at.slice(0, -1)));
    const forward = page.next !== '' && (() => turn([...at, page.next]));
    const usual = page.items.length > 0 && range((at.length - 1) * pageRows, page.items.length, page.total);
    return (back || forward || summary) && pager(summary ?? usual, back, forward);
  }), options);
  region.rewind = () => turn(['']);
  return region;
}

// longTable pages a list that has come whole. Its place outlasts a refresh, so make it outside of render.
export function longTable(columns) {
  let first = 0;
  return (items, region) => {
    if (first >= items.length) first = 0;
    const shown = items.slice(first, first + pageRows);
    const turn = (by) => () => {
      first += by;
      region.redraw();
      showTop(region);
    };
    return [table(columns, shown), items.length > pageRows &&
      pager(range(first, shown.length, items.length), first > 0 && turn(-pageRows), first + pageRows < items.length && turn(pageRows))];
  };
}

// sample is the beginning of a list that is only there to be looked over, as in a dry run.
export function sample(columns, items) {
  return h('div.card', table(columns, items.slice(0, pageRows)), items.length > pageRows && pager(`and ${count(items.length - pageRows)} more`));
}
