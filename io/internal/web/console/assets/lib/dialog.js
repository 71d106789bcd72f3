// Every change goes through a dialog, which says what will happen and stays open if it is refused.
import { Problem } from './api.js';
import { fill, h } from './dom.js';
import { field, input, valuesOf } from './form.js';
import { refreshAll } from './live.js';
import { button, failure, loading, toast } from './ui.js';

export function show(title, content, ...buttons) {
  const dialog = h('dialog', { 'aria-label': title }, h('form',
    h('h2', title),
    h('div.body', content),
    h('footer', button(buttons.length > 0 ? 'Cancel' : 'Close', () => dialog.close()), buttons)));
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// ask runs a change with the values of the fields in body, and shows what run returns as the outcome.
//   danger   marks what destroys something
//   confirm  is a word to type first, for what cannot be undone
//   preview  is a dry run, which must have been seen for these very values; with no fields it runs at once
export function ask({ title, body, action, run, danger = false, confirm, preview }) {
  const [seen, refusal, submit] = [h('div.stack'), h('div'), h(danger ? 'button.danger.primary' : 'button.primary')];
  const typed = confirm && input('');
  const dialog = show(title, [body, seen, typed && field(['Type ', h('code', confirm), ' to confirm'], typed), refusal], submit);
  const form = dialog.firstChild;
  let previewed, busy = false;
  const needsPreview = () => Boolean(preview) && previewed !== JSON.stringify(valuesOf(form));

  function update() {
    seen.hidden = needsPreview() && !busy;
    fill(submit, needsPreview() ? 'Dry run' : action).disabled = !needsPreview() && Boolean(typed) && typed.value !== confirm;
    submit.setAttribute('aria-busy', busy);
  }

  async function attempt(step) {
    busy = true;
    fill(refusal);
    update();
    try {
      await step(valuesOf(form));
    } catch (error) {
      if (!(error instanceof Problem)) reportError(error);
      if (dialog.open) fill(refusal, failure(error)).scrollIntoView({ block: 'nearest' });
      else toast(`${title}: ${error.message}`);
    }
    busy = false;
    update();
  }

  async function dryRun(values) {
    fill(seen, loading());
    fill(seen, await preview(values));
    previewed = JSON.stringify(values);
  }

  async function commit(values) {
    toast(await run(values));
    dialog.close();
    refreshAll();
  }

  // The second half of a double click, or a key that is held down, must not carry out what the first has only previewed.
  submit.onclick = (event) => event.detail < 2;
  form.onkeydown = (event) => !(event.key === 'Enter' && event.repeat);
  form.oninput = update;
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!busy) attempt(needsPreview() ? dryRun : commit);
  };
  update();
  if (preview && !form.querySelector('[name]:not([name=""])')) attempt(dryRun);
}
