import { createInterface } from 'node:readline';
import { Calls } from './console.js';
import { until } from './wait.js';

const NAMED_KEYS = { '\t': ['Tab', 9], '\n': ['Enter', 13], '\b': ['Backspace', 8] };

/** Markup that focuses the first box, and then asks the page's server for `/ready/NAME`. */
export const ready = (name) => `<script>addEventListener('load', () => {
  document.querySelector('input, textarea, select, button')?.focus();
  fetch('/ready/${name}');
})</script>`;

/** A person at the console, who uses its calls as its page does. */
export class Person {
  static async at(home) {
    const person = new Person();
    person.calls = await Calls.enter(home);
    person.stream = await person.calls.open('/api/live');
    person.stream.on('error', () => {});
    const lines = createInterface(person.stream).on('error', () => {});
    lines.on('line', (line) => line.trim() && (person.state = JSON.parse(line)));
    await until(() => person.state);
    return person;
  }

  leave() {
    this.stream.destroy();
  }

  question(kind) {
    return until(() => this.state.prompts.find((it) => it.question.kind === kind), kind);
  }

  /** Answers the open question of a kind, and gives it. */
  async answer(kind, answer) {
    const prompt = await this.question(kind);
    await this.calls.call('answer', { id: prompt.id, answer: { kind: answer } });
    await until(() => this.state.prompts.every(({ id }) => id !== prompt.id));
    return prompt;
  }

  /** Takes the tab that an agent offers. */
  async accept() {
    return this.#hold((await this.answer('hand_over', 'yes')).question.tab);
  }

  async take(tab) {
    return this.#hold(await this.calls.call('tabs/take', { tab }));
  }

  async #hold(tab) {
    const { id } = await until(() => this.state.hand_overs.find((it) => it.tab === tab));
    const held = new HeldTab(this, id);
    await held.sees(({ frame }, page) => frame && page?.page);
    return held;
  }
}

class HeldTab {
  constructor(person, id) {
    Object.assign(this, { person, id });
  }

  /** Waits for a view that `accept` takes. It gets the view, and the page that is shown. */
  sees(accept) {
    return until(async () => {
      this.view = await this.person.calls.call('tabs/view', { id: this.id, seen: 0 });
      this.page = this.view.pages.find(({ tab }) => tab === this.view.shown);
      return accept(this.view, this.page) && this.view;
    }, String(accept));
  }

  shows(origin) {
    return this.sees(({ frame }, page) => frame && page?.page?.origin === origin);
  }

  send(...inputs) {
    const { tab, page } = this.page;
    return this.person.calls.call('tabs/input', { id: this.id, tab, origin: page.origin, inputs });
  }

  type(text) {
    const presses = [...text].flatMap((character) => {
      const [key, number] = NAMED_KEYS[character] ?? [character, 0];
      const press = { kind: 'key', key, code: '', number, modifiers: 0, types: number === 0 };
      return [true, false].map((is_down) => ({ ...press, is_down }));
    });
    return this.send(...presses);
  }

  /** The place is in the page's pixels. */
  click(left, top) {
    const [x, y] = [left / this.view.frame.width, top / this.view.frame.height];
    const mouse = { kind: 'mouse', x, y, button: 0, count: 1, modifiers: 0 };
    return this.send(
      { ...mouse, action: 'down', buttons: 1 },
      { ...mouse, action: 'up', buttons: 0 },
    );
  }

  order(order, more = {}) {
    return this.person.calls.call('tabs/order', { id: this.id, order, ...more });
  }

  async giveBack(is_done = true) {
    await this.order('give_back', { is_done });
    await until(() => this.person.state.hand_overs.every(({ id }) => id !== this.id));
  }
}
