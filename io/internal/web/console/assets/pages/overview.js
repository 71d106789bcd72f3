import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, plural, seconds } from '../lib/format.js';
import { live } from '../lib/live.js';
import { badge, card, command, heading, link, muted, note, stats } from '../lib/ui.js';
import { activity } from './activity.js';

const findingsShownMax = 20;

export function overviewPage() {
  const status = live(() => get('status'), (s) => [summary(s), findings(s.findings)], { every: 3000 });
  return [heading('Overview'), status, activity()];
}

export function healthBadge({ health }) {
  return badge(...{ ok: ['Healthy', 'good'], warning: ['Warning', 'warning'], critical: ['Critical', 'critical'] }[health]);
}

function summary(s) {
  const risk = s.at_risk;
  return stats(
    ['Brokers', `${s.brokers_serving} of ${s.brokers}`, link('brokers', 'serving'), s.brokers_serving < s.brokers ? 'warning' : ''],
    ['Active master', s.active_master ? `Node ${s.active_master}` : 'None', `seen from node ${s.node}`, s.active_master ? '' : 'critical'],
    ['Partitions', count(s.partitions), s.unserved_partitions > 0 ? `${count(s.unserved_partitions)} not served` : `in ${plural(s.topics, 'topic')}`,
      s.unserved_partitions > 0 ? 'critical' : ''],
    ['Not yet synced', bytes(risk.exposed_bytes), plural(risk.exposed_records, 'record')],
    s.remote_tier ? ['Not yet uploaded', bytes(risk.upload_backlog_bytes), `oldest ${seconds(risk.upload_lag_seconds)}`] : ['Second copy', 'None', 'no remote tier'],
    ['New losses', count(s.unacknowledged_losses), link('losses', 'in the ledger'), s.unacknowledged_losses > 0 ? 'warning' : '']);
}

function findings(all) {
  if (all.length === 0) return h('div', note('good', 'Nothing needs attention.'));
  const more = all.length - findingsShownMax;
  return card(all.some((f) => f.severity !== 'notice') ? 'Needs attention' : 'Worth knowing', [
    all.slice(0, findingsShownMax).map(finding),
    more > 0 && h('footer.pager', h('span', `${count(more)} more, none of them worse. `, command('sluice status'), ' lists them all.')),
  ]);
}

function finding(f) {
  return h('article.finding', badge(f.severity, f.severity), h('div',
    h('p', h('strong', f.problem), ' ', f.node > 0 && link(`brokers/${f.node}`, `Go to node ${f.node}`)),
    f.risk && h('p', f.risk),
    f.next?.map((step) => h('p', muted(step.why.replace(/^./, (c) => c.toUpperCase()), step.command ? ': ' : '.'), step.command && command(step.command)))));
}
