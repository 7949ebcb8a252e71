// Streamlit with streamlit-authenticator: the password goes over a WebSocket.
import { PASSWORD } from '../support/secrets.js';
import { local } from './support/server.js';
import { runApp, testUnsealable } from './support/suite.js';

const app = runApp({
  start(server) {
    server.env.PASSWORD = PASSWORD;
    const flags = [
      '--server.address=127.0.0.1',
      `--server.port=${server.port}`,
      '--server.headless=true',
      '--server.fileWatcherType=none',
      '--browser.gatherUsageStats=false',
    ];
    return server.start(['streamlit', 'run', local('sites/streamlit_site.py'), ...flags]);
  },
  usernameBox: 'input[aria-label=Username]',
  passwordBox: 'input[type=password]',
  button: 'role=button[name="Login"]',
  signedIn: 'text=Signed in as octo',
});
testUnsealable(app, /WebSocket/);
