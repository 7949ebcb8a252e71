// What a card's question shows of the order: the page's total, and a picture that stays current.
import { post } from './api.js';
import { button, h } from './dom.js';
import { clock, sentence } from './words.js';

const REFRESH_AFTER = 1000;
/** An older picture is marked, since the page may have changed. */
const STALE_AFTER = 5000;
const SCROLL_STEP = 80;
/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Pictures are fetched one at a time, so that an answer never waits for a connection. */
let turn = Promise.resolve();
let fetching = new AbortController();

/** Frees the connection that a picture holds. */
export const interruptPictures = () => fetching.abort();

/**
 * @param {Order | null | undefined} order
 * @returns {Record<string, Node>} by title
 */
export function totalFacts(order) {
  /** @type {Record<string, Node>} */
  const facts = {};
  if (order?.total) {
    const claim = h('small', {}, 'the page’s claim');
    facts.Total = h('span', { className: 'total' }, h('strong', {}, order.total), ' ', claim);
  }
  if (order?.has_changed) {
    const text = `When you allowed this card, it showed ${order.earlier_total ?? 'no plain total'}.`;
    facts.Changed = h('strong', { className: 'changed' }, text);
  }
  return facts;
}

/**
 * Returns the picture of a question's page, which is renewed for as long as it is in the document.
 * Its box has a fixed size, so that no button moves when a picture arrives.
 * @param {number} id
 * @param {() => void} moved is called when the person enlarges or shrinks it
 */
export function pagePicture(id, moved) {
  const canvas = h('canvas', { role: 'img', ariaLabel: 'The agent’s page', hidden: true });
  const absent = h('p', {}, 'Taking a picture of the page…');
  const frame = h('div', { className: 'frame', tabIndex: -1 }, canvas, absent);
  const caption = h('small', { ariaLive: 'off' });
  const toggle = button('Enlarge', () => {
    const isLarge = figure.classList.toggle('large');
    toggle.textContent = isLarge ? 'Shrink' : 'Enlarge';
    frame.scrollLeft = (frame.scrollWidth - frame.clientWidth) / 2;
    moved();
  });
  const figure = h('figure', { className: 'page' }, frame, h('figcaption', {}, caption, toggle));
  canvas.onclick = () => toggle.click();
  // The focus would count as going into the question.
  frame.onmousedown = (event) => event.preventDefault();
  toggle.onkeydown = (event) => {
    if (!Object.hasOwn(ARROWS, event.key) || !figure.matches('.large')) return;
    event.preventDefault();
    const [x, y] = ARROWS[event.key];
    frame.scrollBy(x * SCROLL_STEP, y * SCROLL_STEP);
  };

  let taken = 0;
  const refresh = async () => {
    if (!figure.isConnected || document.hidden) return;
    const { signal } = (fetching = new AbortController());
    try {
      const response = await post('question/picture', { id }, undefined, signal);
      const picture = await createImageBitmap(await response.blob());
      [canvas.width, canvas.height] = [picture.width, picture.height];
      canvas.getContext('2d')?.drawImage(picture, 0, 0);
      picture.close();
      [canvas.hidden, absent.hidden, taken] = [false, true, Date.now()];
    } catch (error) {
      if (signal.aborted) return;
      // An old picture could be taken for the page as it is now.
      [canvas.hidden, absent.hidden, taken] = [true, false, 0];
      absent.textContent = `No picture. ${sentence(/** @type {Error} */ (error).message)}`;
    }
    tick();
  };
  const keepCurrent = async () => {
    await (turn = turn.then(refresh));
    if (figure.isConnected) setTimeout(keepCurrent, REFRESH_AFTER);
  };
  const tick = () => {
    const isStale = taken > 0 && Date.now() - taken > STALE_AFTER;
    figure.classList.toggle('stale', isStale);
    const time = () => clock(new Date(taken).toISOString(), 'medium');
    const isCut = frame.scrollWidth > frame.clientWidth || frame.scrollHeight > frame.clientHeight;
    const current = isCut ? 'The page now. Scroll for the rest' : 'The page now';
    const text = isStale ? `Not current: from ${time()}` : taken ? current : '';
    if (caption.textContent !== text) caption.textContent = text;
  };
  setTimeout(keepCurrent);
  return { figure, tick };
}
