// The activity view, which shows the connected clients, and fills and refusals as they happen.
import { call } from './api.js';
import { badge, button, empty, h, searchBox, segments } from './dom.js';
import { loader } from './faults.js';
import { icon, tile } from './icons.js';
import { patch } from './patch.js';
import { WORDING, offer, rowContent } from './rows.js';
import { termsOf } from './search.js';
import { clock, counted, day, who } from './words.js';

const PAGE = 100;
const MAX_ROWS = 2000;

/** @returns {View} */
export function activityView() {
  let [limit, only] = [PAGE, ''];
  const clients = h('ul', { className: 'clients', ariaLabel: 'Clients' });
  const log = h('div');

  const { load, follow } = loader(log, 'The activity can’t be shown', async () => {
    const terms = termsOf(search.value);
    const wanted = { limit, only: only || null, search: { terms, wording: WORDING } };
    /** @type {{rows: Row[], has_more: boolean, damaged: number}} */
    const { rows, has_more, damaged } = await call('activity/list', wanted);
    const showMore = () => ((limit += 4 * PAGE), load());
    const isFiltered = Boolean(only) || terms.length > 0;
    const skipped = `The audit log has ${counted(damaged, 'damaged line')}, which can’t be shown.`;
    patch(
      log,
      damaged > 0 && h('p', { className: 'notice', key: 'damaged' }, skipped),
      ...byDay(rows),
      rows.length === 0 && (isFiltered || damaged === 0) && nothing(isFiltered),
      has_more &&
        (rows.length < MAX_ROWS
          ? button('Show older', showMore, 'more', 'more')
          : h('p', { className: 'none' }, 'Search to find older rows.')),
    );
  });
  const search = searchBox('Search the activity', () => ((limit = PAGE), load()));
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
      search.hidden = filter.hidden = state.read_only;
      patch(clients, ...state.clients.map(clientCard), state.clients.length === 0 && none);
      if (state.read_only) {
        const why =
          'The state folder is read-only, so fills and refusals go to the proxy’s stderr.';
        return patch(log, empty(icon('activity'), 'No log is kept here', why));
      }
      // An edit of an item can end a near miss.
      follow(Object.values(state.revisions).join());
    },
  };
}

/** @param {ClientInfo} client */
function clientCard({ name, agent, since, unattended, headless_browser, may_ask_to_pay }) {
  const browser = headless_browser ? 'Headless browser' : 'Visible browser';
  const cards = may_ask_to_pay ? 'cards ask you' : 'cards are refused';
  return h(
    'li',
    { className: 'card', key: `${agent} ${name}` },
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
    const title = day(row.time);
    const list = lists.get(title) ?? h('ul', { className: 'card list', key: `list ${title}` });
    lists.set(title, list);
    const line = h('div', { className: 'row' }, ...rowContent(row));
    const key = [row.time, row.client, row.item, row.field, row.outcome].join(' ');
    list.append(h('li', { key }, line, row.near_miss && offer(row.near_miss)));
  }
  return [...lists].flatMap(([title, list]) => [
    h('h2', { className: 'group', key: title }, title),
    list,
  ]);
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
