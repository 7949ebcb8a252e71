// The icons, which are line drawings on a 24 by 24 grid.

const SVG = 'http://www.w3.org/2000/svg';
const RING = 'M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18';
const PATHS = {
  activity: 'M3 12h4l2.5-7l5 14l2.5-7h4',
  address: 'M4 11l8-7l8 7v9h-5v-6h-6v6h-5z',
  ask: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3c-.7.4-1 .9-1 1.7M12 16.8v.2`,
  secret:
    'M9 4h-1a2 2 0 0 0-2 2v4l-2 2l2 2v4a2 2 0 0 0 2 2h1M15 4h1a2 2 0 0 1 2 2v4l2 2l-2 2v4a2 2 0 0 1-2 2h-1M10 12h.2M13.8 12h.2',
  back: 'M14 6l-6 6l6 6',
  bell: 'M5 17h14l-1.5-2.5v-4.5a5.5 5.5 0 0 0-11 0v4.5zM10 20h4',
  client: 'M5 8h14v11h-14zM12 8v-4M9.5 12.5v1.5M14.5 12.5v1.5M2 12v3M22 12v3',
  code: 'M6.5 3h11v18h-11zM11 17.5h2',
  copy: 'M9 9h11v11h-11zM5 15h-1v-11h11v1',
  filled: 'M5 12.5l4.5 4.5l9.5-10',
  keyboard: 'M3 6h18v12h-18zM7 10h.1M12 10h.1M17 10h.1M8 14.5h8',
  lock: 'M5 11h14v9h-14zM8 11v-3a4 4 0 0 1 8 0v3',
  login: 'M8 11a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M11.3 12.3l8.2-8.3M16.5 7l3 3',
  pause: 'M8 5v14M16 5v14',
  payment: 'M3 5.5h18v13h-18zM3 10h18M7 14.5h3',
  play: 'M7 5l12 7l-12 7z',
  recordings: 'M3 6.5h13v11h-13zM16 10.5l5-3v9l-5-3',
  refused: `${RING}M5.7 5.7l12.6 12.6`,
  tabs: 'M3 5h18v14h-18zM3 9.5h18M9 5v4.5',
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  zoom: 'M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.3 15.3l4.7 4.7M8 10.5h5M10.5 8v5',
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const [svg, path] = ['svg', 'path'].map((tag) => document.createElementNS(SVG, tag));
  path.setAttribute('d', PATHS[name]);
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.setAttribute('aria-hidden', 'true');
  svg.append(path);
  return svg;
}

/**
 * Returns an icon on a tinted tile.
 * @param {IconName} name
 * @param {string} [tone] good, warn or bad
 */
export function tile(name, tone = '') {
  const element = document.createElement('span');
  element.className = `tile ${tone}`;
  element.append(icon(name));
  return element;
}
