// The open questions, above each view. None ever takes the focus by itself.
import { announce, retract, showWaiting } from './alerts.js';
import { call } from './api.js';
import { showError, toast } from './dialogs.js';
import { button, byId, field, h, secretBox } from './dom.js';
import { tile } from './icons.js';
import { interruptPictures, pagePicture, totalFacts } from './order.js';
import { loginChoice, newLogin } from './saved-logins.js';
import { guardEntry, swallowKeys } from './stray.js';
import { openTab } from './tabs.js';
import { MANAGERS, minutes, noun, sentence, highlightSite } from './words.js';

/** A click or a key that was meant for something else must not land on a prompt that just came. */
const SETTLE = 700;
const URGENT = 10_000;
/** How far the page's countdown may lag behind the proxy's. */
const CLOCK_SLACK = 1500;
/** The status of an answer to a question that has ended. */
const ENDED = 409;

/**
 * @typedef {object} Wording
 * @property {import('./icons.js').IconName} icon
 * @property {string} headline
 * @property {string} detail
 * @property {string} yes
 * @property {boolean} [isRisky]
 * @property {boolean} [hasPicture]
 * @property {Record<string, Node | string>} [facts] by title
 * @property {HTMLElement[]} [fields]
 * @property {() => object} [answer] builds the answer; the default is a plain approval
 */

/** @type {Map<number, ReturnType<typeof cardFor>>} */
const cards = new Map();
setInterval(() => cards.forEach((card) => card.tick()), 250);

// A long list may have scrolled the questions out of sight.
const visibility = new IntersectionObserver((changes) => {
  byId('waiting').hidden = cards.size === 0 || Boolean(changes.at(-1)?.isIntersecting);
});
// Tab and Enter can press this, so it focuses a question but none of its controls.
byId('waiting').onclick = () => reveal()[0]?.form.focus();

/**
 * Shows the open prompts. Cards that stay are left alone, with what was typed in them.
 * @param {Prompt[]} prompts
 * @param {number} now by the proxy's clock
 */
export function showPrompts(prompts, now) {
  let hasMoved = false;
  for (const [id, card] of cards) {
    if (!prompts.some((prompt) => prompt.id === id)) {
      card.leave();
      cards.delete(id);
      retract(id);
      hasMoved = true;
    } else if (hasMoved) {
      card.settle();
    }
  }
  for (const prompt of prompts.filter(({ id }) => !cards.has(id))) {
    const card = cardFor(prompt, Date.parse(prompt.expires) - now);
    cards.set(prompt.id, card);
    byId('prompts').append(card.form);
  }
  showWaiting(cards.size);
  visibility.disconnect();
  visibility.observe(byId('prompts'));
}

export function enterNextPrompt() {
  const shown = reveal();
  const current = shown.findIndex(({ form }) => form.matches('.entered'));
  shown[(current + 1) % shown.length]?.enter();
}

function reveal() {
  const isCovered = document.querySelector('dialog') && !byId('prompts').closest('dialog');
  if (isCovered && cards.size > 0) liftOverDialog();
  return [...cards.values()];
}

function settleAll() {
  cards.forEach((card) => card.settle());
}

/**
 * Puts a notice in the place of a question that the person was in. It takes the focus and keeps the
 * height, so that neither the next key nor the next click reaches another question.
 * @param {HTMLElement} form
 * @param {string} outcome
 * @param {string} headline
 */
function replaceWithNotice(form, outcome, headline) {
  const dismiss = () => {
    notice.remove();
    settleAll();
  };
  const notice = h(
    'div',
    { className: 'gone' },
    h('h2', {}, `This question ${outcome}`),
    h('p', {}, headline),
    h('p', {}, 'Nothing was sent from here, and keys are ignored until you press Esc.'),
    button('Dismiss', dismiss),
  );
  notice.style.minHeight = `${form.offsetHeight}px`;
  swallowKeys(notice, dismiss);
  form.replaceWith(notice);
  notice.focus({ preventScroll: true });
}

/**
 * Shows the questions above an open dialog, which keeps what was typed in it. This never closes by
 * itself, or the rest of a password could land in the form below.
 */
function liftOverDialog() {
  const back = button('Back', () => dialog.close());
  const dialog = h(
    'dialog',
    { className: 'questions', ariaLabel: 'Questions' },
    h('header', {}, h('h2', {}, 'Questions'), back),
    byId('prompts'),
    h('p', {}, 'No question is waiting. Go back to find the form as you left it.'),
  );
  dialog.onclose = () => {
    byId('view').before(byId('prompts'));
    dialog.remove();
    settleAll();
  };
  byId('app').append(dialog);
  dialog.showModal();
  settleAll();
}

/**
 * @param {Prompt} prompt
 * @param {number} lasts milliseconds
 */
function cardFor(prompt, lasts) {
  const { id, question, page, frames, agent, client } = prompt;
  const wording = wordingOf(prompt);
  const { icon, headline, detail, yes, isRisky, facts = {}, fields, answer } = wording;
  const deadline = Date.now() + lasts;
  const picture = wording.hasPicture ? pagePicture(id, settleAll) : undefined;
  const fault = h('p', { className: 'fault', role: 'alert' });
  /** This is true from when an answer is sent, unless the proxy says that it did not work. */
  let isAnswered = false;
  /** @param {object} answer */
  const send = async (answer) => {
    if (isAnswered) return;
    [isAnswered, form.ariaBusy] = [true, 'true'];
    disable();
    interruptPictures();
    try {
      await call('answer', { id, answer });
    } catch (caught) {
      const error = /** @type {import('./api.js').Failure} */ (caught);
      if (error.status === ENDED || !form.isConnected) return showError(error);
      [isAnswered, form.ariaBusy] = [false, null];
      fault.replaceChildren(h('span', {}, sentence(error.message)));
      settleAll();
    }
  };
  const allow = h(
    'button',
    { className: isRisky ? 'danger' : 'primary', ariaKeyShortcuts: 'Control+Enter' },
    yes,
    !fields && h('kbd', { ariaHidden: 'true' }, 'Ctrl Enter'),
  );
  const buttons = [button('Decline', () => send({ kind: 'no' })), allow];
  if (question.kind === 'approve' && question.may_last) {
    buttons.splice(
      1,
      0,
      button('Allow for this session', () => send({ kind: 'session' })),
    );
  }

  const timer = h('span', { className: 'timer', role: 'timer' });
  const bar = h('progress', { max: lasts, ariaHidden: 'true' });
  /** @type {(title: string, value: Node | string) => HTMLElement} */
  const fact = (title, value) => h('div', {}, h('dt', {}, title), h('dd', {}, value));
  const form = h(
    'form',
    { className: 'prompt', tabIndex: -1, ariaLabel: headline, autocomplete: 'off' },
    h(
      'header',
      {},
      tile(icon, isRisky ? 'bad' : 'warn'),
      h('div', {}, h('h2', {}, headline), h('p', {}, detail)),
      timer,
    ),
    h(
      'dl',
      {},
      page && fact('Page', highlightSite(page)),
      ...frames.map((frame) => fact('Frame', highlightSite(frame))),
      ...Object.entries(facts).map(([title, value]) => fact(title, value)),
      agent !== 'default' && fact('Agent', agent),
      fact('Asked by', client),
    ),
    fields && h('div', { className: 'fields' }, ...fields),
    fault,
    h('footer', {}, h('small', {}, h('kbd', {}, 'F2'), ' to answer by keyboard'), ...buttons),
    // The answers come first for Tab. CSS puts the picture above them.
    picture?.figure,
    bar,
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    send(answer?.() ?? { kind: 'yes' });
  };
  // Choosing an option may show or hide boxes, which moves the questions below.
  form.onchange = ({ target }) => {
    if (!(target instanceof HTMLInputElement && target.type === 'radio')) return;
    cards.forEach((card) => card.form !== form && card.settle());
  };
  // No character answers, since any of them can be part of a text that was meant for elsewhere.
  form.onkeydown = (event) => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat && form.matches('.entered')) allow.click();
  };

  let settling = 0;
  const disable = () => {
    const isOff = isAnswered || settling !== 0;
    // A disabled button would drop the focus into the page.
    if (isOff && buttons.some((it) => it === document.activeElement)) form.focus();
    buttons.forEach((it) => (it.disabled = isOff));
    form.classList.toggle('settling', settling !== 0);
  };
  const settle = () => {
    clearTimeout(settling);
    settling = setTimeout(() => ((settling = 0), disable()), SETTLE);
    disable();
  };
  const tick = () => {
    bar.value = deadline - Date.now();
    timer.textContent = minutes(bar.value);
    form.classList.toggle('urgent', bar.value < URGENT);
    picture?.tick();
  };
  const leave = () => {
    if (isAnswered) return form.remove();
    const outcome =
      Date.now() > deadline - CLOCK_SLACK ? 'has expired' : 'was withdrawn, or answered elsewhere';
    // Unlike :focus-within, this holds while the person fetches a password from another window.
    if (form.contains(document.activeElement)) return replaceWithNotice(form, outcome, headline);
    form.remove();
    toast(`The question ‘${headline}’ ${outcome}.`);
  };
  settle();
  tick();
  announce(prompt, headline);
  return { form, enter: guardEntry(form), settle, tick, leave };
}

/**
 * @param {Prompt} prompt
 * @returns {Wording}
 */
function wordingOf({ question, frames }) {
  const covered = frames.length > 0 ? 'this page and the frames below' : 'this page';
  const hidden = secretBox({ required: true });
  const text = () => ({ kind: 'text', text: hidden.value });
  switch (question.kind) {
    case 'approve':
      return question.is_card
        ? {
            icon: 'payment',
            headline: question.order?.has_changed
              ? `The total has changed. Still pay with the card “${question.item}”?`
              : `Pay with the card “${question.item}”?`,
            detail: `Check the order in the picture. An approval covers ${covered}, once.`,
            yes: 'Allow the card',
            facts: totalFacts(question.order),
            hasPicture: true,
          }
        : {
            icon: 'login',
            headline: `Fill “${question.item}”?`,
            detail: 'This item is set to ask you first.',
            yes: 'Allow once',
          };
    case 'change_password':
      return {
        icon: 'lock',
        headline: `Change the password of “${question.item}”?`,
        detail:
          'fillgate makes the new password and keeps the old one. Wherever else you have saved ' +
          'the old one, it will stop working.',
        yes: 'Allow the change',
        isRisky: true,
      };
    case 'bind':
      return {
        icon: 'ask',
        headline: `Tie “${question.item}” to this site?`,
        detail: 'From now on, agents may ask to fill it here.',
        yes: 'Add the site',
      };
    case 'member':
      return {
        icon: 'login',
        headline: `Send the ${question.field} of “${question.item}” in this request?`,
        detail:
          question.field !== 'password'
            ? 'Its place there is not plainly for it. Allow it only if the site asks for that there: ' +
              'in a comment, a search or a profile, the agent could read it.'
            : 'Its place there is not named like a password. Allow it only if this is the site’s ' +
              'sign-in: in a comment, a search or a profile, the agent could read it.',
        yes: 'Allow from now on',
        facts: { Path: h('code', {}, question.path), 'Sent as': h('code', {}, question.member) },
      };
    case 'box':
      return {
        icon: 'ask',
        headline: `Put the ${noun(question.field)} of “${question.item}” in this box?`,
        detail:
          'The page does not mark the box for it. Allow it only if the site asks for that there: ' +
          'in a comment or a search, the agent could read it.',
        yes: 'Allow from now on',
        facts: { Box: h('code', {}, question.name), Label: question.label || 'None' },
      };
    case 'direct': {
      const value = noun(question.field);
      // The box must be ticked, so that no click or key from habit turns sealing off.
      const box = h('input', { type: 'checkbox', required: true });
      const consent = `I accept that the agent can read this ${value}`;
      return {
        icon: 'lock',
        headline: `Fill the ${value} of “${question.item}” directly, from now on?`,
        detail:
          `The real ${value} would be in the page, where the agent’s scripts could read it. ` +
          'An agent can make any page look as if it needed this.',
        yes: 'Fill it directly',
        isRisky: true,
        facts: { Why: sentence(question.reason) },
        fields: [h('label', { className: 'option' }, box, consent)],
      };
    }
    case 'code':
      Object.assign(hidden, { type: 'text', autocomplete: 'one-time-code', className: 'mono' });
      return {
        icon: 'code',
        headline: `Enter a one-time code for “${question.item}”`,
        detail: 'It goes into the page. The agent gets a placeholder.',
        yes: 'Enter the code',
        fields: [field(question.length ? `Code (${question.length} characters)` : 'Code', hidden)],
        answer: text,
      };
    case 'unlock':
      return {
        icon: 'lock',
        headline: `Unlock ${MANAGERS[question.source]}`,
        detail: question.was_wrong
          ? 'It did not take that password. Try again.'
          : 'The master password goes to its program, and is not kept.',
        yes: 'Unlock',
        fields: [field('Master password', hidden)],
        answer: text,
      };
    case 'hand_over':
      return {
        icon: 'tabs',
        headline: 'Take this tab?',
        detail: 'The agent can’t see it or act in it until you give it back.',
        yes: 'Take the tab',
        facts: { 'It says': h('q', {}, question.reason) },
        answer: () => (openTab(question.tab), { kind: 'yes' }),
      };
    case 'keep_login':
      return {
        icon: 'login',
        headline: question.replaces
          ? `Replace the password of “${question.replaces}” with the one that you typed?`
          : 'Save the password that you typed?',
        detail: 'An agent could then sign in with it here, and would not see it.',
        yes: question.replaces ? 'Replace it' : 'Save it',
        facts: { User: question.username || 'None' },
      };
    case 'use_login':
      return {
        icon: 'login',
        headline: 'Use a saved login on this page?',
        detail: 'The agent has none for exactly this address. Your choice is saved.',
        yes: 'Use and fill',
        ...loginChoice(question.logins),
      };
    case 'save_login':
      return {
        icon: 'login',
        headline: 'Save a login for this site?',
        detail: 'None is saved for it. This one goes into the vault, and then into the page.',
        yes: 'Save and fill',
        ...newLogin(),
      };
  }
}
