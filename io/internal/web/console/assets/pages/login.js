import { post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { field, input, valuesOf } from '../lib/form.js';
import { button, failure } from '../lib/ui.js';

export function loginPage(enter, mayDecline) {
  document.title = 'Log in · Sluice';
  const [refusal, submit] = [h('div.stack'), h('button.primary', 'Log in')];
  const password = input('password', { type: 'password', autocomplete: 'current-password', required: true });
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await post('session', valuesOf(event.target));
      await enter();
    } catch (error) {
      fill(refusal, failure(error));
      password.select();
    }
    submit.disabled = false;
  }
  return h('main.alone', h('form.card.login', { onsubmit },
    h('h1', h('img', { src: 'console/logo.svg', alt: '' }), 'Log in to Sluice'),
    field('User', input('user', { autocomplete: 'username', autocapitalize: 'none', required: true })),
    field('Password', password),
    refusal, submit, mayDecline && button('Go on without a login', enter, 'quiet')));
}
