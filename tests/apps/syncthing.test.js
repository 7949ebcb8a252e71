// Syncthing: a single-page app that posts JSON.
import { PASSWORD } from '../support/secrets.js';
import { runApp, testSealed } from './support/suite.js';

/** It looks for no peers, and reports to nobody. */
const config = ({ address }) => `<configuration version="51">
  <gui enabled="true"><address>${address}</address></gui>
  <options>
    <listenAddress>tcp://127.0.0.1:0</listenAddress>
    <globalAnnounceEnabled>false</globalAnnounceEnabled>
    <localAnnounceEnabled>false</localAnnounceEnabled>
    <relaysEnabled>false</relaysEnabled>
    <natEnabled>false</natEnabled>
    <urAccepted>-1</urAccepted>
    <crashReportingEnabled>false</crashReportingEnabled>
    <autoUpgradeIntervalH>0</autoUpgradeIntervalH>
  </options>
</configuration>`;

const app = runApp({
  start(server) {
    server.env.STHOMEDIR = server.folder;
    server.write('config.xml', config(server));
    const user = ['--gui-user=octo', '--gui-password=-'];
    server.run(['syncthing', 'generate', '--no-port-probing', ...user], PASSWORD);
    return server.start(['syncthing', 'serve', '--no-browser', '--no-restart', '--no-upgrade']);
  },
  usernameBox: '[ng-model="login.username"]',
  passwordBox: '[ng-model="login.password"]',
  button: '#submit',
  signedIn: 'text=This Device',
  rejected: 'text=Incorrect user name or password',
});
testSealed(app);
