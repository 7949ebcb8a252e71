// A tab that the person has taken: its true origin, its picture, and the ways to give it back.
import { Failure, call } from './api.js';
import { openDialog, showError, toast } from './dialogs.js';
import { button, h, redraw } from './dom.js';
import { icon } from './icons.js';
import { inputQueue, listenForInput } from './live-input.js';
import { catchTyping } from './stray.js';
import { highlightSite, short, who } from './words.js';

const RETRY_AFTER = 500;
const ZOOMS = [1, 2, 3.5];

/**
 * Shows a hand-over in `element`.
 * @param {HTMLElement} element
 * @param {HandOver} handOver
 * @returns {() => void} stops the view
 */
export function liveView(element, { id, agent, client, reason }) {
  let [isStopped, isGivenBack, zoom, drawn] = [false, false, 0, ''];
  /** @type {LivePage | undefined} */
  let page;
  const canvas = h('canvas', { width: 1280, height: 720, ariaLabel: 'The tab', role: 'img' });
  const keyboard = h('textarea', {
    ariaLabel: 'Type in the tab. Shift and Esc leave it.',
    autocapitalize: 'none',
    autocomplete: 'off',
    spellcheck: false,
  });
  keyboard.setAttribute('autocorrect', 'off');
  const [place, popups, notes, dialog] = ['place', 'popups', 'notes', 'page-dialog'].map(
    (className) => h('div', { className }),
  );
  const pane = h('div', { className: 'pane' }, canvas);
  const screen = h('div', { className: 'live-screen', ariaBusy: 'true' }, keyboard, pane, dialog);
  const queue = inputQueue(id, () => page);
  listenForInput({ canvas, pane, keyboard, send: queue.send });

  /** @param {object} order */
  const order = (order) => queue.emptied().then(() => call('tabs/order', { id, ...order }));
  /** @param {boolean} isDone */
  const giveBack = (isDone) => {
    isGivenBack = true;
    order({ order: 'give_back', is_done: isDone }).then(
      () => toast('The agent has the tab again.'),
      (error) => ((isGivenBack = false), showError(error)),
    );
  };
  const enlarge = () => {
    zoom = (zoom + 1) % ZOOMS.length;
    pane.classList.toggle('zoomed', zoom > 0);
    pane.style.setProperty('--zoom', `${ZOOMS[zoom]}`);
  };
  /** @type {(picture: import('./icons.js').IconName, title: string, onclick: () => unknown) => Node} */
  const tool = (picture, title, onclick) =>
    h('button', { className: `icon ${picture}`, title, ariaLabel: title, onclick }, icon(picture));
  const goBack = () => page && order({ order: 'back', tab: page.tab }).catch(showError);

  redraw(
    element,
    h(
      'header',
      { className: 'bar' },
      h('h1', {}, 'You have this tab'),
      reason !== null && button('I couldn’t do it', () => giveBack(false)),
      button('Give it back', () => giveBack(true), 'primary'),
    ),
    reason !== null &&
      h(
        'p',
        { className: 'reason' },
        h('small', {}, `${who(agent, client)} says`),
        h('q', {}, reason),
      ),
    h(
      'div',
      { className: 'card live' },
      popups,
      h(
        'div',
        { className: 'address' },
        tool('back', 'Back', goBack),
        place,
        tool('keyboard', 'Keyboard', () => keyboard.focus({ preventScroll: true })),
        tool('zoom', 'Zoom', enlarge),
      ),
      screen,
      notes,
    ),
    h(
      'div',
      { className: 'planted' },
      h(
        'small',
        {},
        'Agents can’t see this tab now, and what you type stays masked. A script that an agent ' +
          'left in the page could still record your keys.',
      ),
      button('Load it afresh…', () => confirmFreshLoad(() => order({ order: 'afresh' }))),
    ),
  );

  /** @param {LiveView} view */
  const show = async ({ pages, shown, frame }) => {
    const picture = frame && (await createImageBitmap(new Blob([bytesOf(frame.data)])));
    // The origin and the picture change together.
    page = pages.find(({ tab }) => tab === shown);
    screen.ariaBusy = picture && page ? null : 'true';
    if (picture && (picture.width !== canvas.width || picture.height !== canvas.height)) {
      Object.assign(canvas, { width: picture.width, height: picture.height });
    }
    canvas.getContext('2d')?.clearRect(0, 0, canvas.width, canvas.height);
    if (picture && page) canvas.getContext('2d')?.drawImage(picture, 0, 0);
    picture?.close();
    if (drawn === (drawn = JSON.stringify([pages, shown]))) return;
    redraw(
      place,
      page?.page ? highlightSite(page.page) : page ? 'No site' : 'Waiting for the page',
    );
    const choices = pages.map(({ tab, page }) => {
      const choose = () => order({ order: 'show', tab }).catch(showError);
      const choice = button(page ? short(page.origin) : 'No site', choose, '', tab);
      choice.ariaPressed = `${tab === shown}`;
      return choice;
    });
    redraw(popups, ...(pages.length > 1 ? choices : []));
    redraw(
      notes,
      page?.warning && h('p', { className: 'bad', role: 'alert' }, page.warning),
      page?.focus && h('p', {}, 'Your keys go to a frame from ', highlightSite(page.focus)),
    );
    redraw(dialog, page?.dialog && pageDialog(page.dialog, queue.send));
  };

  (async () => {
    for (let seen = 0; !isStopped; ) {
      try {
        /** @type {LiveView} */
        const view = await call('tabs/view', { id, seen });
        if (!isStopped) await show(view);
        seen = view.serial;
      } catch (error) {
        if (error instanceof Failure && error.status === 404) return;
        screen.ariaBusy = 'true';
        await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
      }
    }
  })();

  return () => {
    isStopped = true;
    if (isGivenBack || document.activeElement !== keyboard) return;
    toast('You no longer have the tab.');
    // The rest of a password must not be taken for shortcuts.
    catchTyping();
  };
}

/**
 * A callback for each byte would take longer than all the rest of a frame.
 * @param {string} base64
 */
function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at += 1) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** @param {() => Promise<unknown>} submit */
function confirmFreshLoad(submit) {
  const text =
    'This loads the page and its popups from their sites again, with none of the agent’s ' +
    'scripts. What has been entered in them is lost.';
  openDialog({
    title: 'Load the page afresh?',
    content: [h('p', {}, text)],
    action: 'Load',
    submit,
  });
}

/**
 * Stands in for the page's own alert, confirmation or prompt, which no picture of a tab shows.
 * @param {NonNullable<LivePage['dialog']>} dialog
 * @param {(input: LiveInput) => void} send
 */
function pageDialog({ kind, message }, send) {
  const box = kind === 'prompt' && h('input', { ariaLabel: 'Your answer', autocomplete: 'off' });
  /** @param {boolean} accept */
  const answer = (accept) =>
    send({ kind: 'dialog', accept, text: box && accept ? box.value : null });
  const form = h(
    'form',
    { className: 'card' },
    h('small', {}, 'The page says'),
    h('p', {}, kind === 'beforeunload' ? 'Leave this page?' : message.replaceAll('\n', ' ')),
    box,
    h(
      'footer',
      {},
      kind !== 'alert' && button('Cancel', () => answer(false)),
      h('button', { className: 'primary' }, 'OK'),
    ),
  );
  form.onsubmit = (event) => (event.preventDefault(), answer(true));
  return form;
}
