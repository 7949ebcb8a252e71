// motionEye: a form, and a hash of the password that signs each request.
import { ASCII_PASSWORD } from './support/agent.js';
import { runApp, testUnsealable } from './support/suite.js';

const app = runApp({
  login: { password: ASCII_PASSWORD },
  start(server) {
    const folders = ['conf', 'run', 'log', 'media'].map((name) => `${name}_path ${server.folder}`);
    const settings = [...folders, 'listen 127.0.0.1', `port ${server.port}`, 'enable_update false'];
    server.write('motioneye.conf', settings.join('\n'));
    // Unless the viewer has a password too, the app opens with no sign-in.
    const users = [
      'admin_username octo',
      `admin_password ${ASCII_PASSWORD}`,
      'normal_password unused',
    ];
    server.write('motion.conf', users.map((line) => `# @${line}\n`).join(''));
    return server.start(['meyectl', 'startserver', '-c', server.path('motioneye.conf')]);
  },
  usernameBox: '#usernameEntry',
  passwordBox: '#passwordEntry',
  button: '.button.dialog.default',
  signedIn: 'text=You have not configured any camera yet',
});
testUnsealable(app, /signs its requests/);
