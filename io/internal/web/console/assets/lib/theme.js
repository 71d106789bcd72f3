// The system chooses between light and dark, until the user does.
import { h } from './dom.js';
import { icon } from './icons.js';

const themes = ['system', 'light', 'dark'];
const chosen = document.documentElement.dataset;

// A browser may refuse storage. The choice then lasts as long as the page.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

chosen.theme = themes.find((theme) => theme === withStorage((storage) => storage.getItem('theme'))) ?? themes[0];

export function themeButton() {
  const label = h('span', `Theme: ${chosen.theme}`);
  const onclick = () => {
    chosen.theme = themes[(themes.indexOf(chosen.theme) + 1) % themes.length];
    withStorage((storage) => storage.setItem('theme', chosen.theme));
    label.textContent = `Theme: ${chosen.theme}`;
  };
  return h('button.quiet', { type: 'button', onclick }, icon('theme'), label);
}
