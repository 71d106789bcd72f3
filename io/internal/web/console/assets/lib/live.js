// A live region shows what a call to the API gives, and keeps it fresh for as long as it is in the document.
import { Problem } from './api.js';
import { h, patch } from './dom.js';
import { clock, sentence } from './format.js';
import { button, empty, failure, loading, note } from './ui.js';

// One call is under way at a time, and none while the tab is hidden. With every: 0 it loads only when told to.
export function live(load, render, { every = 5000, failed = explain } = {}) {
  const region = h('div.live', loading());
  let data, loadedAt, problem, timer, latest;

  region.redraw = () => {
    const stale = problem && note('warning', `As it was at ${clock(loadedAt)}. ${sentence(problem.message)}`);
    patch(region, h('div', loadedAt ? [h('div.stale', { role: 'status' }, stale), render(data, region)] : failed(problem, region)));
  };

  // After a change of what is loaded, forget says that what is shown no longer stands in for it.
  region.refresh = async ({ forget = false } = {}) => {
    const attempt = (latest = Symbol());
    clearTimeout(timer);
    region.setAttribute('aria-busy', forget);
    const outcome = await load().then((value) => ({ value }), (error) => ({ error }));
    if (attempt !== latest || !region.isConnected) return;
    if (outcome.error && !(outcome.error instanceof Problem)) reportError(outcome.error);
    problem = outcome.error;
    const refused = problem?.status >= 400 && problem.status < 500;
    if (!problem) [data, loadedAt] = [outcome.value, Date.now()];
    else if (forget || refused) loadedAt = undefined;
    region.removeAttribute('aria-busy');
    // A refusal is logged by the node, and would only be repeated.
    if (every > 0 && !refused) timer = setTimeout(tick, every);
    region.redraw();
  };

  function tick() {
    if (!region.isConnected) return;
    if (document.hidden) document.addEventListener('visibilitychange', tick, { once: true });
    else region.refresh();
  }

  region.refresh();
  return region;
}

export function explain(problem, region) {
  if (problem.code === 'forbidden') return empty('You have no right to see this', sentence(problem.message));
  if (problem.status === 401) return empty('Log in to see this');
  if (problem.status === 404) return empty('Not found', sentence(problem.message));
  return failure(problem, button('Try again', () => region.refresh({ forget: true }), 'small'));
}

export function refreshAll() {
  for (const region of document.querySelectorAll('.live')) region.refresh();
}
