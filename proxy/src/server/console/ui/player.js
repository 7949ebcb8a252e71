// The player for one recording, beside its tab's rows of the audit log.
import { Failure, call, coalesced, fetchPicture, isReadOnly } from './api.js';
import { openDialog } from './dialogs.js';
import { button, byId, empty, h, redraw } from './dom.js';
import { icon } from './icons.js';
import { rowContent } from './rows.js';
import { clock, sentence, short, when } from './words.js';

/** A longer wait between two frames is cut to this. */
const MAX_GAP = 1500;
const LIST = '#/recordings';

/**
 * @param {HTMLElement} parent
 * @param {string} id
 * @returns {() => void} a function that stops the player
 */
export function player(parent, id) {
  const stopped = new AbortController();
  const back = h('a', { className: 'icon', href: LIST, title: 'All recordings' }, icon('back'));
  const [title, content] = [h('h1', {}, 'Recording'), h('div')];
  const remove = button('Delete…', () => confirmRemoval(id), 'quiet-danger');
  redraw(parent, h('header', { className: 'bar tight' }, back, title, remove), content);
  call('recordings/show', { id })
    .then(({ frames, rows }) => {
      if (frames.length === 0) throw new Error('it has no frame that can be read');
      redraw(title, when(frames[0].time));
      redraw(content, stage(id, frames, rows, stopped.signal));
      content.querySelector('input')?.focus({ preventScroll: true });
    })
    .catch(({ message }) => {
      redraw(content, empty(icon('recordings'), 'It can’t be played', sentence(message)));
    });
  return () => stopped.abort();
}

/**
 * @param {string} id
 * @param {Frame[]} frames
 * @param {Row[] | null} logged the tab's rows, if the audit log can be read
 * @param {AbortSignal} stopped
 */
function stage(id, frames, logged, stopped) {
  const rows = logged ?? [];
  const last = frames.length - 1;
  const canvas = h('canvas', { role: 'img', ariaLabel: 'The recorded tab' });
  const missing = h('p', { hidden: true });
  const [address, time] = [h('figcaption'), h('time')];
  const slider = h('input', { type: 'range', max: `${last}`, value: '0', ariaLabel: 'Frame' });
  const toggle = h('button', { className: 'icon', onclick: () => (timer ? pause() : play()) });
  let timer = 0;

  /** The frame that first shows the result of each row. */
  const frameOf = rows.map((row) => {
    const index = frames.findIndex((frame) => frame.time >= row.time);
    return index < 0 ? last : index;
  });
  const lines = rows.map((row, index) => {
    const onclick = () => (pause(), seek(frameOf[index], index));
    return h('button', { className: 'row', onclick }, ...rowContent(row));
  });

  const list = h(
    'ul',
    { className: 'card list', ariaLabel: 'Fills and refusals' },
    ...lines.map((line) => h('li', {}, line)),
    lines.length === 0 && h('li', { className: 'none' }, whyNoRows(logged !== null)),
  );

  /** @param {string} why */
  const showNoPicture = (why) => {
    [canvas.hidden, missing.hidden] = [true, false];
    redraw(missing, why);
  };
  const draw = async () => {
    const { picture } = frames[slider.valueAsNumber];
    if (!picture)
      return showNoPicture('This frame was left out: it could not be masked, or was too big.');
    const bitmap = await fetchPicture(id, picture);
    [canvas.hidden, missing.hidden] = [false, true];
    // The browser's own scaling would lose thin lines.
    const scale = Math.min(1, (canvas.clientWidth * devicePixelRatio) / bitmap.width || 1);
    [canvas.width, canvas.height] = [bitmap.width * scale, bitmap.height * scale];
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.imageSmoothingQuality = 'high';
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    bitmap.close();
  };
  const paint = coalesced(draw, (error) => {
    const why = error instanceof Failure ? error.message : 'its picture is damaged';
    showNoPicture(`This frame can’t be shown: ${why}.`);
  });
  /**
   * @param {number} index
   * @param {number} current the row to mark, since several can share a frame
   */
  const seek = (index, current = frameOf.findLastIndex((frame) => frame <= index)) => {
    const { origin, title, time: taken } = frames[index];
    slider.valueAsNumber = index;
    slider.ariaValueText = time.textContent = clock(taken, 'medium');
    redraw(address, h('strong', {}, origin ? short(origin) : 'A local page'), title);
    if (!lines[current]?.ariaCurrent) scrollWithin(list, lines[Math.max(current, 0)]);
    lines.forEach((line, at) => (line.ariaCurrent = at === current ? 'true' : null));
    paint();
  };
  /** @param {boolean} isPlaying */
  const showToggle = (isPlaying) => {
    toggle.title = isPlaying ? 'Pause' : 'Play';
    redraw(toggle, icon(isPlaying ? 'pause' : 'play'));
  };
  const pause = () => {
    clearTimeout(timer);
    timer = 0;
    showToggle(false);
  };
  const play = (from = slider.valueAsNumber === last ? 0 : slider.valueAsNumber) => {
    seek(from);
    if (from === last) return pause();
    const gap = Date.parse(frames[from + 1].time) - Date.parse(frames[from].time);
    timer = setTimeout(play, Math.min(gap, MAX_GAP), from + 1);
    showToggle(true);
  };
  slider.oninput = () => (pause(), seek(slider.valueAsNumber));
  slider.onkeydown = (event) => {
    if (event.key !== ' ') return;
    event.preventDefault();
    toggle.click();
  };
  const resizing = new ResizeObserver(() =>
    scrollWithin(
      list,
      lines.find((it) => it.ariaCurrent),
    ),
  );
  resizing.observe(list);
  stopped.addEventListener('abort', () => (pause(), resizing.disconnect()));
  pause();
  seek(0);

  return h(
    'div',
    { className: 'player' },
    h(
      'figure',
      { className: 'card' },
      address,
      h('div', { className: 'screen' }, canvas, missing),
      h('div', { className: 'controls' }, toggle, slider, time),
    ),
    list,
  );
}

/** @param {boolean} isLogReadable */
function whyNoRows(isLogReadable) {
  if (isReadOnly()) return 'This proxy keeps no audit log, so its fills are not listed.';
  if (!isLogReadable) return 'The audit log can’t be read, so no fills are listed.';
  return 'The audit log has no fill or refusal for this recording.';
}

/**
 * Scrolls a list to a row. `scrollIntoView` would scroll the picture out of the window too.
 * @param {HTMLElement} list
 * @param {HTMLElement | undefined} row
 */
function scrollWithin(list, row) {
  if (!row) return;
  const [outer, inner] = [list, row].map((it) => it.getBoundingClientRect());
  // At phone width, the navigation is a bar over the bottom of the window.
  const bar = byId('views').getBoundingClientRect();
  const edge = bar.right > outer.left ? bar.top : innerHeight;
  const bottom = Math.max(Math.min(outer.bottom, edge), outer.top + inner.height);
  if (inner.top < outer.top) list.scrollTop -= Math.ceil(outer.top - inner.top);
  else if (inner.bottom > bottom) list.scrollTop += Math.ceil(inner.bottom - bottom);
}

/** @param {string} id */
function confirmRemoval(id) {
  openDialog({
    title: 'Delete this recording?',
    content: [h('p', {}, 'Its rows stay in the activity.')],
    action: 'Delete',
    isRisky: true,
    submit: () => call('recordings/remove', { id }).then(() => (location.hash = LIST)),
  });
}
