// The frame around the pages. An address such as #/topics/logs/settings?a=b names a section and its page's arguments.
import { get, remove } from './lib/api.js';
import { fill, h } from './lib/dom.js';
import { icon } from './lib/icons.js';
import { live } from './lib/live.js';
import { themeButton } from './lib/theme.js';
import { badge, button, empty, failure, heading, link, toast } from './lib/ui.js';
import { accessPage } from './pages/access.js';
import { brokerPage } from './pages/broker.js';
import { brokersPage } from './pages/brokers.js';
import { groupPage } from './pages/group.js';
import { groupsPage } from './pages/groups.js';
import { loginPage } from './pages/login.js';
import { lossesPage } from './pages/losses.js';
import { mastersPage } from './pages/masters.js';
import { healthBadge, overviewPage } from './pages/overview.js';
import { rulesPage } from './pages/rules.js';
import { topicPage } from './pages/topic.js';
import { topicsPage } from './pages/topics.js';
import { newViewPage } from './pages/view-new.js';
import { viewsPage } from './pages/views.js';

// A section has a page for the list and one for an item, and may begin a part of the menu.
const sections = [
  { name: 'overview', title: 'Overview', list: overviewPage },
  { name: 'topics', title: 'Topics', list: topicsPage, item: topicPage, part: 'Data' },
  { name: 'views', title: 'Views', list: viewsPage, item: newViewPage },
  { name: 'groups', title: 'Groups', list: groupsPage, item: groupPage },
  { name: 'brokers', title: 'Brokers', list: brokersPage, item: brokerPage, part: 'Cluster' },
  { name: 'masters', title: 'Masters', list: mastersPage },
  { name: 'losses', title: 'Loss ledger', list: lossesPage },
  { name: 'rules', title: 'Rules', list: rulesPage, part: 'Control' },
  { name: 'access', title: 'Users and ACLs', list: accessPage },
];

const app = document.getElementById('app');
let session;
const isAnonymous = () => session.principal === 'User:ANONYMOUS';

async function start() {
  closeDialogs();
  try {
    session = await get('session');
  } catch (error) {
    fill(app, h('main.alone', failure(error, button('Try again', start, 'small'))));
    return;
  }
  if (session.authentication && session.principal === '') return logIn();
  fill(app, h('div.frame', button('Skip to the page', () => app.querySelector('h1').focus(), 'skip'), menu(), h('main.page')));
  navigate();
}

function logIn() {
  closeDialogs();
  fill(document.getElementById('toasts'));
  fill(app, loginPage(start, isAnonymous())).querySelector('input').focus();
}

function account() {
  if (!session.authentication) return null;
  if (isAnonymous()) return button('Log in', logIn, 'quiet');
  const logOut = () => remove('session').then(start, (error) => toast(`Not logged out: ${error.message}`));
  return h('div.account', h('span', session.principal.replace(/^User:/, '')), button('Log out', logOut, 'small'));
}

function menu() {
  // Good health that is out of date must not stay on the screen.
  const load = () => get('status').catch((problem) => ([401, 403].includes(problem.status) ? Promise.reject(problem) : null));
  const health = live(load, (status) => link('overview', status ? healthBadge(status) : badge('No answer', 'critical')), { failed: () => null });
  return h('aside.menu',
    h('div.brand', link('overview', h('img', { src: 'console/logo.svg', alt: '' }), 'Sluice'), health),
    h('nav', { 'aria-label': 'Main' }, sections.map(({ name, title, part }) => [part && h('span.part', part), link(name, icon(name), title)])),
    h('footer', themeButton(), account()));
}

function pageAt(address) {
  const [route, search] = address.split(/\?(.*)/s);
  try {
    const [name, item, tab] = route.split('/').map(decodeURIComponent);
    const section = sections.find((s) => s.name === (name || 'overview'));
    return { section, page: (item && section?.item) || section?.list, where: { item, tab, session, search: new URLSearchParams(search) } };
  } catch {
    return {};
  }
}

function navigate() {
  const main = app.querySelector('main.page');
  if (!main) return;
  closeDialogs();
  const { section, page, where } = pageAt(location.hash.replace(/^#\/?/, ''));
  for (const entry of app.querySelectorAll('.menu nav a')) entry.ariaCurrent = entry.hash === `#/${section?.name}` ? 'page' : null;
  fill(main, page ? page(where) : [heading('Not found'), empty('The console has no such page', null, link('overview', 'Go to the overview'))]);
  main.querySelector('h1').focus({ preventScroll: true });
  scrollTo(0, 0);
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

addEventListener('hashchange', navigate);
// The anonymous are asked to log in for whatever they may not see, and need not.
addEventListener('loggedout', () => app.querySelector('main.page') && !isAnonymous() && logIn());
start();
