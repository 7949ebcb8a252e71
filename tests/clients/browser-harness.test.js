import { Child } from '../support/child.js';
import { until } from '../support/wait.js';
import { Commands } from './support/commands.js';
import { PYTHON, isolated, local } from './support/environment.js';
import { assertPng, testClient } from './support/suite.js';

const quoted = JSON.stringify;
const element = (id) => `document.getElementById('${id}')`;

async function connect(proxy) {
  const options = isolated({
    BU_CDP_WS: proxy.endpoint,
    BH_TELEMETRY: '0',
    BH_UPDATE_CHECK: '0',
    // Before it starts a daemon by itself, the command probes ports 9222 and 9223.
    BH_REQUIRE_EXISTING_DAEMON: '1',
  });
  const daemon = new Child(PYTHON, ['-m', 'browser_harness.daemon'], options);
  const commands = new Commands(local('.venv/bin/browser-harness'), options);
  const run = (code) => commands.run([], code);
  const isReady = () =>
    run('print(page_info())').catch((error) => {
      if (daemon.process.exitCode !== null) throw new Error(error.message + daemon.stderr);
    });
  await until(isReady, 'the daemon', 120_000);
  return {
    run,
    open: (url) => run(`goto_url(${quoted(url)}); wait_for_load(120)`),
    click: (id) => run(`js("${element(id)}.click()")`),
    value: (id) => run(`print(js("${element(id)}.value"))`),
    read: () => run('print(js("document.documentElement.outerHTML"), drain_events())'),
    output: () => [...commands.output, daemon.stdout, daemon.stderr],
    stop: () => daemon.stop(),
  };
}

testClient({
  connect,
  looks: {
    async capture_screenshot(client) {
      const picture = 'open(capture_screenshot(), "rb").read()';
      assertPng(await client.run(`import base64; print(base64.b64encode(${picture}).decode())`));
    },
  },
  notices: {
    loud: {
      js: (client) => client.read(),
      page_info: (client) => client.run('print(page_info())'),
      wait_for_element: (client) => client.run('assert wait_for_element("#help")'),
      click_at_xy: (client) => client.run('click_at_xy(300, 300)'),
      fill_input: (client) => client.run('fill_input("#comment", "text")'),
    },
    quiet: {
      capture_screenshot: (client) => client.run('capture_screenshot()'),
      switch_tab: (client) => client.run('switch_tab(current_tab())'),
    },
  },
  ways: {
    fill_input: (client, id, text) => client.run(`fill_input("#${id}", ${quoted(text)})`),
    type_text: (client, id, text) =>
      client.run(`js("${element(id)}.focus()"); type_text(${quoted(text)})`),
  },
});
