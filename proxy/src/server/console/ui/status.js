// The note that says whether questions come to this page.
import { byId, h, redraw } from './dom.js';

/** The proxy sends something each second. */
const MAX_SILENCE = 5000;

let [isUnattended, silence] = [false, 0];

/**
 * Notes a sign of life. A suspended proxy, or a dead tunnel, keeps its connection open.
 * @param {State} [state]
 */
export function heardFromProxy(state) {
  isUnattended = state?.unattended ?? isUnattended;
  stopListening();
  silence = setTimeout(() => {
    show('bad', 'Not answering', 'No question can come');
    byId('silent').showPopover();
  }, MAX_SILENCE);
  if (isUnattended) show('warn', 'Unattended', 'This proxy asks nobody');
  else if (state || byId('status').firstChild) {
    show('good', 'Attending', 'Questions come to this page');
  }
}

export function stopListening() {
  clearTimeout(silence);
  byId('silent').hidePopover();
}

/** @type {(tone: string, title: string, detail: string) => void} */
function show(tone, title, detail) {
  if (byId('status').className === tone) return;
  byId('status').className = tone;
  redraw(byId('status'), h('strong', {}, title), h('small', {}, detail));
}
