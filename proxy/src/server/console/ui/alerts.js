// Notifications, the title and the favicon, which alert a person who is looking elsewhere.
import { byId, plain } from './dom.js';

/** @type {Map<number, Notification>} */
const notifications = new Map();

export const mayAskToNotify = () => window.Notification?.permission === 'default';

/**
 * @param {Prompt} prompt
 * @param {string} headline
 */
export function announce({ id, client, page }, headline) {
  if (window.Notification?.permission !== 'granted' || document.hasFocus()) return;
  const body = plain(page ? `${client}, on ${page.origin}` : client);
  const options = { body, tag: String(id), icon: 'favicon-asking.svg', requireInteraction: true };
  const notification = new Notification(plain(headline), options);
  notification.onclick = () => window.focus();
  notifications.set(id, notification);
}

/** @param {number} id */
export function retract(id) {
  notifications.get(id)?.close();
  notifications.delete(id);
}

/** @param {number} count */
export function showWaiting(count) {
  document.title = count > 0 ? `(${count}) Waiting for you · fillgate` : 'fillgate';
  const picture = count > 0 ? 'favicon-asking.svg' : 'favicon.svg';
  if (byId('favicon').getAttribute('href') !== picture)
    byId('favicon').setAttribute('href', picture);
}
