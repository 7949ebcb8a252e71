// The activity view, which shows the connected clients, and fills and refusals as they happen.
import { call, coalesced } from './api.js';
import { showError } from './dialogs.js';
import { badge, button, empty, h, redraw, searchBox, segments } from './dom.js';
import { icon, tile } from './icons.js';
import { offer, rowContent } from './rows.js';
import { clock, day, who } from './words.js';

const PAGE = 100;

/** @returns {View} */
export function activityView() {
  let [limit, only, revision] = [PAGE, '', ''];
  const clients = h('ul', { className: 'clients', ariaLabel: 'Clients' });
  const log = h('div');

  const load = coalesced(async () => {
    const wanted = { limit, only: only || null, search: search.value };
    /** @type {{rows: Row[], has_more: boolean}} */
    const { rows, has_more } = await call('activity/list', wanted);
    const showMore = () => ((limit += 4 * PAGE), load());
    redraw(
      log,
      ...byDay(rows),
      rows.length === 0 && nothing(Boolean(only || search.value)),
      has_more && button('Show older', showMore, 'more', 'more'),
    );
  }, showError);
  const search = searchBox('Search the activity', load);
  const choices = { '': 'All', fills: 'Fills', refusals: 'Refusals' };
  const filter = segments('Outcome', choices, (value) => ((only = value), load()));

  return {
    element: h(
      'section',
      {},
      h('header', { className: 'bar' }, h('h1', {}, 'Activity'), search, filter),
      clients,
      log,
    ),
    update(state) {
      const none = h('li', { className: 'none' }, `No client is connected to ${state.listen}.`);
      redraw(clients, ...state.clients.map(clientCard), state.clients.length === 0 && none);
      if (state.read_only) {
        const why =
          'The state folder is read-only, so fills and refusals go to the proxy’s stderr.';
        return redraw(log, empty(icon('activity'), 'No log is kept here', why));
      }
      // An edit of an item can end a near miss.
      const current = Object.values(state.revisions).join();
      if (current !== revision) load();
      revision = current;
    },
  };
}

/** @param {ClientInfo} client */
function clientCard({ name, agent, since, unattended, headless_browser, may_ask_to_pay }) {
  const browser = headless_browser ? 'Headless browser' : 'Visible browser';
  const cards = may_ask_to_pay ? 'cards ask you' : 'cards are refused';
  return h(
    'li',
    { className: 'card' },
    tile('client'),
    h(
      'span',
      { className: 'text' },
      h(
        'span',
        { className: 'title' },
        h('strong', { title: `Connected at ${clock(since)}` }, who(agent, name)),
        unattended
          ? badge('Unattended', 'warn', 'You are asked nothing on its behalf')
          : badge('Attended', 'good', 'Its questions come to you'),
      ),
      h('span', { className: 'detail' }, `${browser} · ${cards}`),
    ),
  );
}

/** @param {Row[]} rows */
function byDay(rows) {
  /** @type {Map<string, HTMLElement>} */
  const lists = new Map();
  for (const row of rows) {
    const list = lists.get(day(row.time)) ?? h('ul', { className: 'card list' });
    lists.set(day(row.time), list);
    const line = h('div', { className: 'row' }, ...rowContent(row));
    list.append(h('li', {}, line, row.near_miss && offer(row.near_miss)));
  }
  return [...lists].flatMap(([title, list]) => [h('h2', { className: 'group' }, title), list]);
}

/** @param {boolean} isFiltered */
function nothing(isFiltered) {
  if (isFiltered) return empty(icon('activity'), 'Nothing matches', 'Try fewer words, or All.');
  return empty(
    icon('activity'),
    'Nothing has happened yet',
    'When an agent types a placeholder such as ',
    h('code', {}, '{{vault:github.password}}'),
    ', the fill or the refusal shows up here.',
  );
}
