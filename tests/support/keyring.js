import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from './child.js';
import { scratch } from './scratch.js';
import { until } from './wait.js';

/** A real Secret Service, gnome-keyring, on a bus of its own that can start no other service. */
export async function startKeyring() {
  const folder = scratch();
  const [config, address] = [join(folder, 'bus.conf'), `unix:path=${join(folder, 'bus')}`];
  writeFileSync(
    config,
    `<busconfig><type>session</type><listen>${address}</listen><policy context="default">
      <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`,
  );
  const bus = new Child('dbus-daemon', ['--nofork', '--print-address', '--config-file', config]);
  await bus.says('stdout', /unix:/);

  const reach = { DBUS_SESSION_BUS_ADDRESS: address };
  const env = { PATH: process.env.PATH, HOME: folder, XDG_RUNTIME_DIR: folder, ...reach };
  const flags = ['--foreground', '--unlock', '--components=secrets'];
  const daemon = new Child('gnome-keyring-daemon', flags, { env });
  daemon.process.stdin.end('the login password');
  const tool = (args, input) => spawnSync('secret-tool', args, { env, input, encoding: 'utf8' });
  await until(() => tool(['store', '--label=ready', 'service', 'test'], 'yes').status === 0);

  return {
    env: reach,
    /** Whether an entry of fillgate's holds this text, by the word of libsecret's own tool. */
    holds: (text) => tool(['search', '--all', 'service', 'fillgate']).stdout.includes(text),
    stop: () => daemon.stop().then(() => bus.stop()),
  };
}
