import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Home } from './fillgate.js';
import { scratch } from './scratch.js';

export const MASTER_PASSWORD = 'Mp4sTer9Wd correct "horse" ü';
export const SESSION = 'Inh3rit3dSess1onKey';
export const SERVICE_TOKEN = 'ops_Sv7cAcc0untT0ken';

const FAKE = fileURLToPath(new URL('fake-manager.js', import.meta.url));

/** A stand-in for a manager's program, signed in to one account and locked. */
class Fake {
  constructor(name, folder) {
    this.path = join(folder, name);
    const script = `#!/bin/sh\nexec '${process.execPath}' '${FAKE}' ${name} '${folder}' "$@"\n`;
    writeFileSync(this.path, script, { mode: 0o755 });
    writeFileSync(`${this.path}.json`, '{}');
    const accounts = [{ url: 'my.1password.test', user_uuid: 'USERONE', shorthand: 'my' }];
    this.set({ accounts, items: [], password: MASTER_PASSWORD, serviceToken: SERVICE_TOKEN });
  }

  get state() {
    return JSON.parse(readFileSync(`${this.path}.json`, 'utf8'));
  }

  set(changes) {
    writeFileSync(`${this.path}.new`, JSON.stringify({ ...this.state, ...changes }));
    renameSync(`${this.path}.new`, `${this.path}.json`);
  }

  /** Each run so far: `{args, env, input, processes}`. */
  get calls() {
    const log = existsSync(`${this.path}.log`) ? readFileSync(`${this.path}.log`, 'utf8') : '';
    return log
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }
}

/** A home whose `op` and `bw` are stand-ins. Each is unlocked if given items, else signed out. */
export function homeWithManagers({ local = [], op: opItems, bw: bwItems } = {}) {
  const [home, folder] = [new Home(local), scratch()];
  const [op, bw] = [new Fake('op', folder), new Fake('bw', folder)];
  op.set(opItems ? { items: opItems, desktop: true } : { accounts: [] });
  bw.set(bwItems ? { items: bwItems, session: SESSION } : { accounts: [] });
  const own = Object.entries(home.env).filter(([name]) => !/^(OP|BW)_/.test(name));
  home.env = {
    ...Object.fromEntries(own),
    PATH: `${folder}:${process.env.PATH}`,
    FILLGATE_MANAGERS: 'on',
    BW_SESSION: SESSION,
  };
  return { home, op, bw };
}

const idOf = (title) => `${title.toLowerCase().replace(/\W/g, '')}0id`;

export const bwItem = (type, name, more) => ({ id: idOf(name), type, name, reprompt: 0, ...more });

export const bwLogin = (name, url, login, more) =>
  bwItem(1, name, { login: { uris: [{ uri: url, match: null }], totp: null, ...login }, ...more });

export const opItem = (category, title, fields, more) => ({
  id: idOf(title),
  title,
  category,
  vault: { id: 'vault0id', name: 'Work' },
  fields: Array.isArray(fields)
    ? fields
    : Object.entries(fields).map(([id, value]) => ({ id, value })),
  ...more,
});

export function opLogin(title, href, { username, password, totp }) {
  const fields = [
    { id: 'username', type: 'STRING', purpose: 'USERNAME', value: username },
    { id: 'password', type: 'CONCEALED', purpose: 'PASSWORD', value: password },
    { id: 'TOTP_1', type: 'OTP', value: totp },
  ];
  return opItem('LOGIN', title, fields, { urls: [{ href }], additional_information: username });
}
