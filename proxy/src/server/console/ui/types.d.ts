// The types that the console's calls return.

type Kind = 'login' | 'secret' | 'payment' | 'address';
type Source = 'op' | 'bw' | 'cmd';

interface Place {
  origin: string;
  site: string;
}

type Question =
  | { kind: 'approve'; item: string; is_card: boolean; may_last: boolean; order: Order | null }
  | { kind: 'code'; item: string; length: number | null }
  | { kind: 'bind'; item: string }
  | { kind: 'use_login'; logins: SavedLogin[] }
  | { kind: 'change_password'; item: string }
  | { kind: 'member'; item: string; field: string; path: string; member: string }
  | { kind: 'box'; item: string; field: string; name: string; label: string }
  | { kind: 'direct'; item: string; field: string; reason: string }
  | { kind: 'save_login' }
  | { kind: 'hand_over'; reason: string; tab: string }
  | { kind: 'keep_login'; username: string | null; replaces: string | null }
  | { kind: 'unlock'; source: Source; was_wrong: boolean };

interface Order {
  total: string | null;
  has_changed: boolean;
  earlier_total: string | null;
}

interface SavedLogin {
  handle: string;
  name: string;
  username: string | null;
  origins: string[];
  is_same_host: boolean;
  joins_scope: boolean;
}

interface Prompt {
  id: number;
  question: Question;
  page: Place | null;
  frames: Place[];
  agent: string;
  client: string;
  expires: string;
}

interface ClientInfo {
  name: string;
  agent: string;
  since: string;
  unattended: boolean;
  headless_browser: boolean;
  may_ask_to_pay: boolean;
}

interface State {
  proof: string;
  now: string;
  listen: string;
  unattended: boolean;
  read_only: boolean;
  recording: boolean;
  prompts: Prompt[];
  clients: ClientInfo[];
  hand_overs: HandOver[];
  revisions: { items: string; agents: string; activity: string };
}

interface Item {
  handle: string;
  name: string;
  kind: Kind;
  origins: string[];
  frame_origins: string[];
  fields: string[];
  username?: string;
  label?: string;
  note?: string;
  ask: 'never' | 'session' | 'always';
  sealed: boolean;
  direct?: string[];
  sealed_members?: string[];
  boxes?: string[];
  sealed_path?: string;
  codes: boolean;
  /** It is known to have an authenticator key. */
  has_key?: boolean;
  unicode_origins?: string[];
  pending?: PendingPassword;
}

interface PendingPassword {
  since: string;
  sent: boolean;
}

interface EarlierPassword {
  number: number;
  until: string;
  fate: 'replaced' | 'retried' | 'rolled_back';
  generated: boolean;
  username: string | null;
}

interface PasswordHistory {
  pending: PendingPassword | null;
  /** It is null if no password is in use. */
  generated: boolean | null;
  earlier: EarlierPassword[];
}

interface Agent {
  name: string;
  /** The items' handles. */
  items: string[];
  sites: string[];
  unattended: boolean;
  keep_profile: boolean;
  change_passwords?: boolean;
}

interface Manager {
  source: Source;
  enabled: boolean;
  state:
    | 'missing'
    | 'unused'
    | 'off'
    | 'listing'
    | 'unlocked'
    | 'locked'
    | 'signed_out'
    | 'trouble';
  trouble: string | null;
}

/** An item's uses, by origin. */
type Uses = Record<string, { fills: number; last: string }>;

interface NearMiss {
  handle: string;
  name: string;
  saved: string[];
  origin: string;
  is_frame: boolean;
}

interface Row {
  time: string;
  item: string | null;
  field: string | null;
  origin: string | null;
  frame?: string;
  agent: string;
  client: string;
  outcome: string;
  rule?: string;
  near_miss: NearMiss | null;
}

interface Frame {
  time: string;
  origin: string | null;
  title: string;
  picture: { offset: number; length: number } | null;
}

interface Recording {
  id: string;
  started: string;
  bytes: number;
  last: Frame;
}

interface OpenTab {
  tab: string;
  agent: string;
  title: string;
  page: Place | null;
}

interface HandOver {
  id: number;
  tab: string;
  agent: string;
  client: string;
  /** The agent's words, if it asked. */
  reason: string | null;
}

interface LivePage {
  tab: string;
  page: Place | null;
  /** Keys go to a frame of this other origin. */
  focus: Place | null;
  warning: string | null;
  dialog: { kind: string; message: string } | null;
}

interface LiveView {
  serial: number;
  pages: LivePage[];
  shown: string;
  frame: { data: string; width: number; height: number } | null;
}

/** A place is a share of the picture's width and height. */
type LiveInput =
  | {
      kind: 'mouse';
      action: 'down' | 'up' | 'move';
      x: number;
      y: number;
      button: number;
      buttons: number;
      count: number;
      modifiers: number;
    }
  | { kind: 'wheel'; x: number; y: number; across: number; down: number }
  | {
      kind: 'key';
      is_down: boolean;
      key: string;
      code: string;
      number: number;
      modifiers: number;
      types: boolean;
    }
  | { kind: 'text'; text: string }
  | { kind: 'dialog'; accept: boolean; text: string | null };

/** A part of the page that the navigation leads to. */
interface View {
  element: HTMLElement;
  /** The router calls this when the view opens, and with each new state while it is shown. */
  update(state: State, detail: string): void;
  leave?(): void;
}
