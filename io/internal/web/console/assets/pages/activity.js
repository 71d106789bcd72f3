// The live charts, of the cluster or of one broker.
import { get } from '../lib/api.js';
import { chart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import { select } from '../lib/form.js';
import { bytes, compact, rate, seconds } from '../lib/format.js';
import { explain, live } from '../lib/live.js';
import { card, empty, silentBrokers } from '../lib/ui.js';

const shownMillisMin = 60_000;

const value = (name) => (point) => Number(point[name]);
// A step without requests has no latency, which the API gives as zero.
const latency = (name) => (point) => point[name] || null;

const charts = [
  { title: 'Throughput', format: rate, least: 1024, binary: true, series: [['In', value('bytes_in_per_second')], ['Out', value('bytes_out_per_second')]] },
  { title: 'Records', format: (n) => `${compact(n)}/s`, least: 10, series: [['In', value('records_in_per_second')], ['Out', value('records_out_per_second')]] },
  { title: 'Produce latency', format: seconds, least: 0.001, series: [['p50', latency('produce_p50_seconds')], ['p99', latency('produce_p99_seconds')]] },
  { title: 'Fetch latency', format: seconds, least: 0.001, series: [['p50', latency('fetch_p50_seconds')], ['p99', latency('fetch_p99_seconds')]] },
  { title: 'Exposure', format: bytes, least: 1024, binary: true, series: [['Not yet synced', value('exposed_bytes')]] },
  { title: 'Upload lag', format: seconds, least: 1, series: [['Oldest not uploaded', value('upload_lag_seconds')]] },
];

export function activity(broker) {
  let pointed = null;
  const span = select('span', [['60', 'Last minute'], ['300', 'Last 5 minutes'], ['900', 'Last 15 minutes']], '300',
    { 'aria-label': 'Time shown', onchange: () => region.refresh() });
  const point = (at) => {
    pointed = at;
    region.redraw();
  };
  const region = live(() => get('activity', { seconds: span.value, broker }), (answer) => {
    const silent = silentBrokers(answer.silent_brokers);
    if (answer.points.length === 0) return silent || card(null, empty('Nothing has been measured', 'The charts begin a few seconds after a broker starts.'));
    const points = answer.points.map((p) => ({ ...p, at: Date.parse(p.time) }));
    // The axis follows the points, since the browser's clock may differ from the node's, and a broker may be young.
    const to = points.at(-1).at, from = Math.max(to - span.value * 1000, Math.min(points[0].at, to - shownMillisMin));
    const frame = { points: points.filter((p) => p.at >= from), from, to, stepMillis: answer.step_seconds * 1000, pointed, point };
    return [h('div.charts', charts.map((c) => chart(c, frame))), silent];
  }, { every: 2000, failed: (problem, r) => card(null, h('div.padded', explain(problem, r))) });
  return h('section.stack', h('header.section', h('h2', 'Activity'), span), region);
}
