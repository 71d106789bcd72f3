import { h } from './dom.js';

const ring = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z';

const strokes = {
  overview: 'M3 12h4l3-7 4 14 3-7h4',
  topics: 'M4 6h16M4 12h16M4 18h10',
  views: 'M4 5h16l-6 8v6l-4-2v-4z',
  groups: 'M9 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM3 19c0-6 12-6 12 0M16 5.5a3 3 0 0 1 0 5M18 15c2 .7 3 2 3 4',
  brokers: 'M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.1M8 16.5h.1',
  masters: 'M4 18 3 7l5 4 4-6 4 6 5-4-1 11z',
  losses: 'M6 3h13v18H6zM4 8h4M4 16h4M12.5 8v5M12.5 16v.1',
  rules: 'M4 8h8M16 8h4M4 16h4M12 16h8M12 5.5h4v5h-4zM8 13.5h4v5H8z',
  access: 'M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3',
  theme: `${ring}M12 3v18M12 8h7M12 12h9M12 16h7`,
};

export const icon = (name) => h('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': 'true' }, h('path', { d: strokes[name] }));
