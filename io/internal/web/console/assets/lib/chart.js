// A line chart over time. The lines are stretched to the box, and the labels are placed by percent, so it needs no measuring.
import { h } from './dom.js';
import { clock, none } from './format.js';

const [width, height] = [1000, 100];

// ceiling is a round number above the highest value. For bytes, round means a power of two.
function ceiling(highest, binary) {
  if (binary) return 2 ** Math.ceil(Math.log2(highest));
  const scale = 10 ** Math.floor(Math.log10(highest));
  return [1, 2, 4, 6, 10].find((step) => step * scale >= highest) * scale;
}

// runs splits a line where a value or a whole point is missing.
function runs(points, value, stepMillis) {
  const found = [];
  let last = -Infinity;
  for (const point of points.filter((p) => value(p) !== null)) {
    if (point.at - last > 2.5 * stepMillis) found.push([]);
    found.at(-1).push(point);
    last = point.at;
  }
  return found;
}

// A series is [label, value of a point or null]. The axis goes up to least or more. The legend gives the
// values of the point nearest to pointed, or else the latest, and point is told where the pointer is.
export function chart({ title, series, format, least, binary = false }, { points, from, to, stepMillis, pointed, point }) {
  const top = ceiling(Math.max(least, ...series.flatMap(([, value]) => points.map(value))), binary);
  const across = (at) => (at - from) / (to - from);
  const place = (p, value) => `${(across(p.at) * width).toFixed(1)} ${(height - (value(p) / top) * height).toFixed(1)}`;
  const marked = pointed && points.find((p) => Math.abs(p.at - pointed) <= stepMillis / 2);
  const reading = (value) => {
    const shown = pointed ? marked : points.at(-1);
    return shown && value(shown) !== null ? format(value(shown)) : none;
  };
  const lines = series.map(([, value], at) => runs(points, value, stepMillis).map((run) => {
    const line = `M${run.map((p) => place(p, value)).join('L')}h0`;
    return [h(`path.area.series${at}`, { d: `${line}V${height}H${across(run[0].at) * width}Z` }), h(`path.line.series${at}`, { d: line })];
  }));
  const onpointermove = ({ currentTarget, clientX }) => {
    const box = currentTarget.getBoundingClientRect();
    point(from + ((clientX - box.left) / box.width) * (to - from));
  };
  const percent = (share) => `${share * 100}%`;
  return h('figure.card.chart',
    h('figcaption', h('h2', title), h('div.legend', series.map(([label, value], at) => h(`span.series${at}`, label, h('b', reading(value)))))),
    h('svg.plot', { 'aria-hidden': 'true', onpointermove, onpointerleave: () => point(null) },
      [0, 0.5, 1].map((share) => [
        h('line.grid', { x1: 0, x2: '100%', y1: percent(share), y2: percent(share) }),
        h('text.level', { x: -8, y: percent(share), dy: 4 }, format(top * (1 - share))),
        h('text', { x: percent(share), y: '100%', dy: 18, 'text-anchor': ['start', 'middle', 'end'][share * 2] },
          marked ? share === 0.5 && clock(marked.at) : clock(from + share * (to - from))),
      ]),
      h('svg', { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none' }, lines),
      marked && h('line.mark', { x1: percent(across(marked.at)), x2: percent(across(marked.at)), y1: 0, y2: '100%' })));
}
