// The list of recordings, or the one that the URL names.
import { call } from './api.js';
import { empty, h, redraw } from './dom.js';
import { loader } from './faults.js';
import { icon, tile } from './icons.js';
import { patch } from './patch.js';
import { player } from './player.js';
import { minutes, short, when } from './words.js';

const REFRESH = 3000;

/** @returns {View} */
export function recordingsView() {
  const [element, list] = [h('section'), h('div')];
  /** @type {{id: string, stop(): void} | undefined} */
  let shown;
  let isOn = false;

  const { load } = loader(list, 'The recordings can’t be shown', async () => {
    /** @type {Recording[]} */
    const recordings = await call('recordings/list');
    const rows = h('ul', { className: 'card list' }, ...recordings.map(recordingRow));
    patch(list, recordings.length > 0 ? rows : nothing(isOn));
  });
  const showList = () => {
    redraw(element, h('header', { className: 'bar' }, h('h1', {}, 'Recordings')), list);
    load();
    const timer = setInterval(() => document.hidden || load(), REFRESH);
    return () => clearInterval(timer);
  };
  const leave = () => {
    shown?.stop();
    shown = undefined;
  };

  return {
    element,
    leave,
    update(state, id) {
      isOn = state.recording;
      if (shown?.id === id) return;
      leave();
      shown = { id, stop: id ? player(element, id) : showList() };
    },
  };
}

/** @param {Recording} recording */
function recordingRow({ id, started, bytes, last }) {
  const site = last.origin ? short(last.origin) : 'A local page';
  const length = minutes(Date.parse(last.time) - Date.parse(started));
  const size =
    bytes < 1 << 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${Math.round(bytes / (1 << 20))} MiB`;
  const link = h(
    'a',
    { className: 'row', href: `#/recordings/${id}`, key: id },
    tile('play'),
    h(
      'span',
      { className: 'text' },
      h('strong', {}, last.title || site),
      h('span', { className: 'detail' }, `${site} · ${length} · ${size}`),
    ),
    h('time', { dateTime: started }, when(started)),
  );
  return h('li', { key: `row ${id}` }, link);
}

/** @param {boolean} isOn */
function nothing(isOn) {
  if (isOn) {
    return empty(icon('recordings'), 'No recordings yet', 'Each tab that an agent uses gets one.');
  }
  return empty(
    icon('recordings'),
    'Recording is off',
    'To keep a masked recording of each tab, put ',
    h('code', {}, 'record_sessions = true'),
    ' in config.toml, and start the proxy again.',
  );
}
