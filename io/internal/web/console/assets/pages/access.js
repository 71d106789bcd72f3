// Users and ACLs.
import { get, path, post, Problem, put, remove } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { checkbox, field, fields, input, select } from '../lib/form.js';
import { plural } from '../lib/format.js';
import { paged, table } from '../lib/table.js';
import { badge, button, card, command, empty, heading, muted, note } from '../lib/ui.js';

const operations = ['read', 'write', 'describe', 'create', 'delete', 'alter', 'describe_configs', 'alter_configs', 'all'];

export function accessPage({ session }) {
  const top = heading('Users and ACLs', { about: 'Who can log in, and what each may do. A denial wins, and what is not allowed is denied.' });
  if (!session.authentication) {
    return [top, card(null, empty('Authentication is off', 'Whoever reaches this cluster may do anything. To make callers log in, start every node with:', command('--auth --cluster-secret-file FILE --administrator NAME --administrator-password-file FILE')))];
  }
  const users = paged((page) => get('users', page), (page, pager) => [page.total === 0 ? empty('There are no users') : table([
    ['Name', (u) => [h('strong', u.name), `User:${u.name}` === session.principal && badge('you', 'notice')], 'name'],
    ['Mechanisms', (u) => u.mechanisms.join(', '), 'nowrap'],
    ['Actions', (u) => [
      button('Set password', () => setPassword(u.name), 'small', `Set password of ${u.name}`),
      button('Delete', () => deleteUser(u.name, session), 'small.danger', `Delete ${u.name}`),
    ], 'actions'],
  ], page.items), pager(page)]);
  const acls = paged((page) => get('acls', page), (page, pager) => [page.total === 0 ? empty('There are no ACLs') : table([
    ['Principal', (a) => a.principal, 'name'],
    ['Permission', (a) => badge(a.permission, a.permission === 'allow' ? 'good' : 'critical')],
    ['Operation', (a) => a.operation],
    ['On', resource, 'name'],
    ['From', (a) => (a.host === '*' ? muted('any host') : a.host)],
    ['Actions', (a) => button('Delete', () => deleteACL(a, session), 'small.danger', `Delete: ${wording(a)}`), 'actions'],
  ], page.items), pager(page)]);
  return [top, card('Users', users, button('Create user', () => setPassword(), 'small')), card('ACLs', acls, button('Create ACL', createACL, 'small'))];
}

function resource({ resource: kind, name, prefixed }) {
  if (kind === 'cluster') return 'the cluster';
  if (prefixed) return `${kind}s that begin with ${name}`;
  return name === '*' ? `all ${kind}s` : `${kind} ${name}`;
}

const wording = (acl) => `${acl.permission} ${acl.principal} ${acl.operation} on ${resource(acl)}`;

function setPassword(user) {
  const secret = (name) => input(name, { type: 'password', autocomplete: 'new-password', required: true });
  ask({
    title: user ? `Set the password of ${user}` : 'Create a user',
    body: [
      !user && field('Name', input('name', { required: true })),
      fields(field('Password', secret('password'), 'At least 8 bytes.'), field('Password again', secret('again'))),
      h('p', muted(user ? 'Its tokens and its logins to the console end.' : 'A user may do nothing until an ACL allows it.')),
    ],
    action: user ? 'Set password' : 'Create',
    async run(values) {
      const name = user ?? values.name.trim();
      if (values.password !== values.again) throw new Problem('the two passwords differ');
      if (!user && (await exists(name))) throw new Problem(`there is a user ${name} already: set its password, or choose another name`);
      await put(path`users/${name}`, { password: values.password });
      return user ? `The password of ${name} is set.` : `User ${name} is created.`;
    },
  });
}

// The call that makes a user also replaces a password, which must not happen by accident.
async function exists(name, after = '') {
  const page = await get('users', { limit: 1000, after });
  return page.items.some((u) => u.name === name) || (page.next !== '' && exists(name, page.next));
}

const lockOut = (principal, session) => [session.principal, 'User:*'].includes(principal) && note('warning', 'This applies to you, and may lock you out.');

function deleteUser(name, session) {
  ask({
    title: `Delete user ${name}?`,
    body: [h('p', 'Its connections and tokens end at once. Its ACLs stay, and would apply to a new user of that name.'), lockOut(`User:${name}`, session)],
    action: 'Delete user',
    danger: true,
    run: () => remove(path`users/${name}`).then(() => `User ${name} is deleted.`),
  });
}

function createACL() {
  const name = input('name', { required: true, placeholder: '* for all' }), prefixed = checkbox('prefixed', 'Every name that begins so');
  const onchange = ({ target }) => (name.disabled = prefixed.firstChild.disabled = target.value === 'cluster');
  ask({
    title: 'Create an ACL',
    body: [
      fields(
        field('Permission', select('permission', ['allow', 'deny'])),
        field('Principal', input('principal', { required: true, placeholder: 'User:alice' })),
        field('From host', input('host', { placeholder: 'any' }))),
      fields(field('On', select('resource', [['topic', 'topic or view'], 'group', 'cluster'], 'topic', { onchange })), field('Named', name)),
      prefixed,
      h('fieldset.fields', h('legend', 'Operations'), operations.map((operation) => checkbox(operation, operation))),
    ],
    action: 'Create',
    async run(values) {
      const principal = values.principal.trim().replace(/^(?!User:)/, 'User:');
      const acls = operations.filter((operation) => operation in values).map((operation) => (
        { permission: values.permission, principal, host: values.host.trim(), operation, resource: values.resource, name: values.name?.trim(), prefixed: 'prefixed' in values }));
      if (acls.length === 0) throw new Problem('choose at least one operation');
      await post('acls', { acls });
      return `${plural(acls.length, 'ACL')} created.`;
    },
  });
}

function deleteACL(acl, session) {
  ask({
    title: 'Delete this ACL?',
    body: [h('p', h('code', wording(acl))), lockOut(acl.principal, session)],
    action: 'Delete ACL',
    danger: true,
    run: () => post('acls/delete', { acls: [acl] }).then(() => 'The ACL is deleted.'),
  });
}
