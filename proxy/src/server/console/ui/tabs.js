// The list of the agents' tabs, or the live view of the taken one that the URL names.
import { call, coalesced } from './api.js';
import { showError } from './dialogs.js';
import { badge, button, byId, empty, h, redraw } from './dom.js';
import { icon, tile } from './icons.js';
import { liveView } from './live-view.js';
import { patch } from './patch.js';
import { highlightSite } from './words.js';

const REFRESH = 2000;

/** @param {string} tab */
export const openTab = (tab) => (location.hash = `#/tabs/${tab}`);

/**
 * Reminds the person of a tab that they have and are not looking at, since its agent waits.
 * @param {HandOver[]} handOvers
 */
export function showTaken(handOvers) {
  const unseen = handOvers.find(({ tab }) => location.hash !== `#/tabs/${tab}`);
  byId('taken').hidden = !unseen;
  if (unseen) byId('taken').setAttribute('href', `#/tabs/${unseen.tab}`);
}

/** @returns {View} */
export function tabsView() {
  const [element, list] = [h('section'), h('div')];
  /** @type {{id: number | undefined, stop(): void} | undefined} */
  let shown;
  /** @type {HandOver[]} */
  let handOvers = [];

  const load = coalesced(async () => {
    /** @type {OpenTab[]} */
    const tabs = await call('tabs/list');
    const rows = tabs.map((it) => ({
      ...it,
      isTaken: handOvers.some(({ tab }) => tab === it.tab),
    }));
    const none = empty(icon('tabs'), 'No tab is open', 'Each tab of each agent is listed here.');
    patch(list, rows.length > 0 ? h('ul', { className: 'card list' }, ...rows.map(tabRow)) : none);
  }, showError);
  const showList = () => {
    const about = 'While you have a tab, agents can’t see it or act in it.';
    const header = h('header', { className: 'bar' }, h('h1', {}, 'Tabs'), h('small', {}, about));
    redraw(element, header, list);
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
    update(state, tab) {
      handOvers = state.hand_overs;
      const taken = handOvers.find((it) => it.tab === tab);
      if (shown && shown.id === taken?.id) return;
      // The same tab's next hand-over must not open by itself.
      if (!taken && tab && shown?.id !== undefined) history.replaceState(null, '', '#/tabs');
      leave();
      shown = { id: taken?.id, stop: taken ? liveView(element, taken) : showList() };
    },
  };
}

/** @param {OpenTab & {isTaken: boolean}} row */
function tabRow({ tab, agent, title, page, isTaken }) {
  const take = () => call('tabs/take', { tab }).then(openTab, showError);
  const name = h('strong', {}, title || 'Untitled');
  const line = h(
    'div',
    { className: 'row' },
    tile('tabs', isTaken ? 'warn' : ''),
    h(
      'span',
      { className: 'text' },
      h('span', { className: 'title' }, name, agent !== 'default' && badge(agent)),
      h('span', { className: 'detail' }, page ? highlightSite(page) : 'No site'),
    ),
    button(isTaken ? 'Show' : 'Take', take, isTaken ? 'primary' : '', tab),
  );
  return h('li', { key: `row ${tab}` }, line);
}
