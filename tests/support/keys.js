import { generateKeyPairSync } from 'node:crypto';

export const API_KEY = 'sk_live_4eC39HqLyjWDarjtT1zdp7dcX8mB2nV6';
/** The part of it that no other key has, for `assertNoLeak`. */
export const KEY_PART = API_KEY.slice('sk_live_'.length);
export const PIN = '4821';

export const newKeyFile = () =>
  generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs8',
    format: 'pem',
  });

/** Lines from the middle of a key file, which are all its own. */
export const middleOf = (keyFile) => keyFile.split('\n').slice(9, 12).join('\n');

export const secret = (origin, more = {}) => ({
  kind: 'secret',
  name: 'api',
  origins: [origin],
  value: API_KEY,
  ...more,
});
