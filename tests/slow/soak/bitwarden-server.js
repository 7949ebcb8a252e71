// As much of a Bitwarden server, on loopback, as the real `bw` needs to log in and sync.
import {
  createCipheriv,
  createHash,
  createHmac,
  generateKeyPairSync,
  pbkdf2Sync,
  randomBytes,
  randomUUID,
} from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { certificate } from '../../support/tls.js';

const ITERATIONS = 600_000;
const DATE = '2026-01-01T00:00:00.000Z';
/** An item keeps its id from one sync to the next. */
const ids = new Map();

const hmac = (key, ...parts) => createHmac('sha256', key).update(Buffer.concat(parts)).digest();

/** Bitwarden's type 2: AES-256-CBC, then HMAC-SHA256, under the two halves of `key`. */
function encrypted(key, plain) {
  const iv = randomBytes(16);
  const aes = createCipheriv('aes-256-cbc', key.subarray(0, 32), iv);
  const data = Buffer.concat([aes.update(plain), aes.final()]);
  const parts = [iv, data, hmac(key.subarray(32), iv, data)];
  return `2.${parts.map((part) => part.toString('base64')).join('|')}`;
}

/** An item as `bw` prints it, into the form in which a server stores it. */
function stored(key, { name, login, card, identity, ...plain }) {
  if (!ids.has(name)) ids.set(name, randomUUID());
  const hidden = (part) =>
    JSON.parse(JSON.stringify(part), (_, value) =>
      typeof value === 'string' ? encrypted(key, value) : value,
    );
  const checksum = (uri) => createHash('sha256').update(uri).digest('base64');
  const uris = login?.uris.map((entry) => ({ ...entry, uriChecksum: checksum(entry.uri) }));
  return {
    object: 'cipherDetails',
    edit: true,
    viewPassword: true,
    favorite: false,
    collectionIds: [],
    creationDate: DATE,
    revisionDate: DATE,
    ...plain,
    ...hidden({ name, login: login && { ...login, uris }, card, identity }),
    id: ids.get(name),
  };
}

function routesFor(email, password, account) {
  const [id, userKey] = [randomUUID(), randomBytes(64)];
  const master = pbkdf2Sync(password, email, ITERATIONS, 32, 'sha256');
  const stretched = ['enc', 'mac'].map((use) => hmac(master, Buffer.from(`${use}\x01`)));
  const key = encrypted(Buffer.concat(stretched), userKey);
  const pair = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'der' },
    privateKeyEncoding: { type: 'pkcs8', format: 'der' },
  });
  const [privateKey, publicKey] = [
    encrypted(userKey, pair.privateKey),
    pair.publicKey.toString('base64'),
  ];
  const accountKeys = { publicKeyEncryptionKeyPair: { wrappedPrivateKey: privateKey, publicKey } };
  const kdf = { kdfType: 0, iterations: ITERATIONS };
  const masterPasswordUnlock = { kdf, masterKeyEncryptedUserKey: key, salt: email };
  const userDecryption = { masterPasswordUnlock };
  const claims = { sub: id, email, premium: true, amr: ['Application'], exp: 2 ** 32 };
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const derivation = { kdf: 0, kdfIterations: ITERATIONS };
  const prelogin = () => ({ ...derivation, kdfSettings: kdf, salt: email });
  const keys = { key, privateKey, accountKeys };
  const memberships = { organizations: [], providers: [], providerOrganizations: [] };
  return {
    '/api/config': () => ({ version: '2026.9.0', featureStates: {}, environment: {} }),
    '/identity/accounts/prelogin': prelogin,
    '/identity/accounts/prelogin/password': prelogin,
    '/identity/connect/token': () => ({
      access_token: `${encode({ alg: 'none' })}.${encode(claims)}.unsigned`,
      refresh_token: 'unused',
      token_type: 'Bearer',
      expires_in: 3600,
      ...derivation,
      ...keys,
      UserDecryptionOptions: {
        HasMasterPassword: true,
        MasterPasswordUnlock: masterPasswordUnlock,
      },
    }),
    '/api/accounts/revision-date': () => account.changed,
    // Unless the sync echoes this id, `bw` can't unlock offline.
    '/api/accounts/key-management/user-key-id': (body) => {
      userDecryption.userKeyId = JSON.parse(body).userKeyId;
      return {};
    },
    '/api/sync': () => ({
      profile: { id, email, securityStamp: 'stamp', creationDate: DATE, ...keys, ...memberships },
      ciphers: account.items.map((item) => stored(userKey, item)),
      userDecryption,
      ...{ folders: [], collections: [], policies: [], sends: [], domains: null },
    }),
  };
}

export async function startBitwardenServer(email, password, items) {
  const { authority, key, cert } = certificate();
  const account = { items, changed: Date.parse(DATE) };
  const routes = routesFor(email, password, account);
  /** Changes the items as another device would. */
  const change = (edit) =>
    Object.assign(account, { items: edit(account.items), changed: Date.now() });
  const server = createServer({ key, cert }, async (request, response) => {
    const route = routes[request.url.split('?')[0]];
    const answer = route?.(await text(request)) ?? {};
    response.writeHead(route ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  return { url: `https://127.0.0.1:${server.address().port}`, authority, change, stop };
}
