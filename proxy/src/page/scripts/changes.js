// Reports to fillgate the text that is new since it last asked, and conceals the secrets it finds.
//
// While a picture is taken, each text is noted as it appears, before it can be painted. Between
// pictures only the changed nodes are noted, and after a few of them not even that.
/* global closedRoots, readAround, readStyled, valueIn, asPassage, concealed */
/* global holdersOf, isDots, conceal, blank, blanked, enforce, revealAllBut, unblankAllBut */
/* exported readChanges, concealFound, blankFrames, endHold, adoptRoots, ownDocument, closedSample */

/** Beyond these limits, it is cheaper to read the whole document again. */
const MAX_CHANGED = 1000;
const MAX_IDLE_RECORDS = 5000;
const MAX_UNREAD_PIECES = 1_000_000;
const MAX_KNOWN = 256;
/** A page that undoes each concealment at once would never get to paint. */
const MAX_ROUNDS_IN_A_FRAME = 1000;
/** The page is restored after this long, in case fillgate has died. */
const LONGEST_HOLD_MS = 600_000;
/** A frame that was blanked as it appeared is shown once it has stayed this long. */
const STABLE_AFTER_MS = 2000;
const FRAME_OWNERS = new Set(['iframe', 'frame', 'object', 'embed', 'fencedframe']);

/**
 * @typedef {object} Hold
 * @property {boolean} isPrint
 * @property {boolean} isStrict whether a new frame is blanked, instead of failing the capture
 */

const state = {
  /** @type {MutationObserver | undefined} */
  observer: undefined,
  /** @type {Hold | null} */
  hold: null,
  /**
   * Each node to read maps to whether its descendants are read too. Null means the whole document.
   * @type {Map<Node, boolean> | null}
   */
  changed: null,
  /** @type {Set<ShadowRoot>} */
  roots: new Set(),
  /** @type {Map<Node, string>} */
  values: new Map(),
  /** @type {WeakSet<Node>} */
  frames: new WeakSet(),
  /**
   * Each frame that was blanked as it appeared maps to that time, and the inspections since.
   * @type {Map<HTMLElement, {since: number, inspections: number}>}
   */
  lateFrames: new Map(),
  /** @type {Piece[][]} */
  unread: [],
  /** @type {Piece[][]} */
  sent: [],
  /** @type {Piece[]} */
  found: [],
  /**
   * These texts of the page were found to be secret, so a redrawn one is concealed at once.
   * @type {Set<string>}
   */
  known: new Set(),
  /** Something may have been drawn that was never read. */
  wasExposed: false,
  /** Where scripts are off, an observer is never called. */
  observerFired: false,
  probe: new Text(),
  unreadPieces: 0,
  records: 0,
  rounds: 0,
  timer: 0,
  animation: 0,
};

/**
 * Begins or continues a hold.
 * @param {Hold} hold
 * @param {boolean} everything
 */
function readChanges(hold, everything) {
  if (!state.observer) addEventListener('pagehide', endHold);
  state.observer ??= new MutationObserver(onMutations);
  note(state.observer.takeRecords());
  const wasHeld = state.hold !== null;
  Object.assign(state, { hold, rounds: 0 });
  if (everything || !state.observerFired) state.changed = null;
  state.found.forEach(({ node }) => node.isConnected && noteNode(node, false));
  noteValues();
  readNoted(wasHeld);
  for (const root of state.roots) if (!root.isConnected) state.roots.delete(root);
  const others = [document, ...state.roots].flatMap(readStyled);
  if (hold.isPrint) {
    others.push({ node: document, source: 'title', text: document.title });
    others.push({ node: document, source: 'href', text: document.URL });
  }
  keepUnread(others);
  state.observer.observe(state.probe, { characterData: true });
  state.probe.data = '';
  const filled = [...state.roots].filter((root) => root.firstChild);
  const closed = filled.filter((root) => root.mode === 'closed').length;
  const report = {
    passages: state.unread.map(asPassage),
    wasExposed: state.wasExposed || !wasHeld,
    conceals: concealed.size > 0 || state.found.length > 0,
    roots: { open: filled.length - closed, closed },
    time: Date.now() / 1000,
  };
  Object.assign(state, { sent: state.unread, unread: [], unreadPieces: 0 });
  Object.assign(state, { wasExposed: false, observerFired: false });
  clearTimeout(state.timer);
  state.timer = setTimeout(endHold, LONGEST_HOLD_MS);
  return report;
}

/**
 * Conceals just these pieces of the last report.
 * @param {[number, number, string][]} finds each one's passage and piece, and its secret part
 * @returns {{wasLegible: boolean, isUnprintable: boolean}}
 */
function concealFound(finds) {
  const isPrint = Boolean(state.hold?.isPrint);
  const outcome = { wasLegible: false, isUnprintable: false };
  // Text that appeared since the report has not been searched, so it must stay concealed if it was.
  const waiting = state.unread.flat().filter((piece) => piece.wasDots);
  const kept = new Set(waiting.flatMap((piece) => holdersOf(piece, isPrint)));
  if (state.known.size > MAX_KNOWN) state.known.clear();
  state.found = finds.map(([passage, number, part]) => {
    const piece = state.sent[passage][number];
    const holders = holdersOf(piece, isPrint);
    // How removed text was drawn is unknown, so it counts as drawn.
    const isDrawn = holders.length > 0 || piece.source === '#text';
    outcome.wasLegible ||= isDrawn && !piece.wasDots;
    outcome.isUnprintable ||= ['href', 'alt', 'title', 'aria-label'].includes(piece.source);
    if (isDrawn) state.known.add(part).add(piece.text);
    conceal(piece, holders);
    holders.forEach((element) => kept.add(element));
    return piece;
  });
  revealAllBut(kept);
  return outcome;
}

/**
 * @param {HTMLElement[]} owners
 * @returns {boolean} whether any of them could be seen until now
 */
function blankFrames(...owners) {
  const wasSeen = owners.some((owner) => !blanked.has(owner));
  for (const [owner, late] of state.lateFrames) {
    // By then fillgate knows of it, and has either read it or named it among the owners.
    const isStable =
      (late.inspections += 1) > 2 && performance.now() - late.since > STABLE_AFTER_MS;
    if (isStable || !state.hold?.isStrict) state.lateFrames.delete(owner);
  }
  owners.forEach((owner) => blank(owner, Boolean(state.hold?.isPrint)));
  unblankAllBut(new Set([...owners, ...state.lateFrames.keys()]));
  return wasSeen;
}

function endHold() {
  cancelAnimationFrame(state.animation);
  clearTimeout(state.timer);
  for (const { node } of state.unread.flat()) noteNode(node, false);
  Object.assign(state, { hold: null, animation: 0, records: 0, unread: [], sent: [] });
  revealAllBut(new Set());
  blankFrames();
}

/** @param {Node[]} nodes some of which are inside closed shadow roots */
function adoptRoots(...nodes) {
  for (const node of nodes) {
    let root = node.getRootNode?.();
    for (; root instanceof ShadowRoot; root = root.host.getRootNode()) {
      if (root.mode === 'closed') closedRoots.set(root.host, root);
      if (!state.roots.has(root)) noteNode(root, true);
    }
  }
  readNoted(true);
}

function ownDocument() {
  return document;
}

/** Returns a sample host, to test whether the browser's markup includes closed roots. */
function closedSample() {
  const host = document.createElementNS('http://www.w3.org/1999/xhtml', 'div');
  host.attachShadow({ mode: 'closed' }).append('text');
  return host;
}

/** @param {MutationRecord[]} records */
function onMutations(records) {
  state.observerFired = true;
  if (!state.hold) {
    state.records += records.length;
    if (state.records > MAX_IDLE_RECORDS) state.changed = null;
    note(records);
    if (!state.changed) forget();
  } else if ((state.rounds += 1) > MAX_ROUNDS_IN_A_FRAME) {
    Object.assign(state, { changed: null, wasExposed: true });
  } else {
    note(records);
    enforce(state.hold.isPrint);
    readNoted(true, true);
  }
}

/**
 * Checks the inputs on each animation frame, since a script can change a value with no mutation.
 */
function eachFrame() {
  Object.assign(state, { rounds: 0, animation: 0 });
  noteValues();
  readNoted(true);
}

function forget() {
  state.observer?.disconnect();
  state.roots.clear();
  state.values.clear();
}

/** @param {MutationRecord[]} records */
function note(records) {
  for (const record of records) {
    if (!state.changed) return;
    const { target, attributeName, addedNodes } = record;
    if (target === state.probe || attributeName === 'class') continue;
    if (attributeName === 'style') {
      const style = /** @type {Element} */ (target).getAttribute('style');
      if (/["']/.test(style ?? '')) noteNode(target, false);
    } else if (addedNodes.length > 0) {
      addedNodes.forEach((node) => noteNode(node, true));
    } else {
      // What lay on the two sides of a removed node is now drawn together.
      noteNode(record.nextSibling ?? record.previousSibling ?? target, false);
    }
  }
}

/**
 * @param {Node} node
 * @param {boolean} isDeep
 */
function noteNode(node, isDeep) {
  if (!state.changed?.get(node)) state.changed?.set(node, isDeep);
  if (state.changed && state.changed.size > MAX_CHANGED) state.changed = null;
}

function noteValues() {
  for (const [box, value] of state.values) {
    if (!box.isConnected) state.values.delete(box);
    else if (valueIn(box) !== value) noteNode(box, false);
  }
}

/**
 * @param {boolean} isCapturing whether a capture may be in progress
 * @param {boolean} [isUnpainted] whether the changes are new enough to conceal before they paint
 */
function readNoted(isCapturing, isUnpainted = false) {
  /** @type {Map<Node, boolean>} */
  const changed = state.changed ?? new Map([[document, true]]);
  state.changed = new Map();
  const isPrint = Boolean(state.hold?.isPrint);
  /** @type {Set<Node>} */
  const covered = new Set();
  for (const [start, isDeep] of changed) {
    // Printing may be over, and its nodes gone, before the observer is called.
    if (covered.has(start) || (!start.isConnected && !(isPrint && isCapturing))) continue;
    const { before, own, after, attributes } = readAround(start, isDeep, (node) => {
      if (isDeep && changed.has(node)) covered.add(node);
      // It is unknown how long this root has been drawn.
      const isUnknownRoot =
        start === document && node instanceof ShadowRoot && !state.roots.has(node);
      state.wasExposed ||= isUnpainted && isUnknownRoot;
      track(node, isCapturing);
    });
    for (const piece of isUnpainted && state.known.size > 0 ? own.concat(attributes) : []) {
      if (isKnown(piece.text)) conceal(piece, holdersOf(piece, isPrint));
    }
    keepUnread(before.concat(own, after));
    keepUnread(attributes);
  }
  // A document with no input and no change needs no check on each animation frame.
  const isActive = state.values.size > 0 || state.rounds > 1;
  if (isActive) state.animation ||= requestAnimationFrame(eachFrame);
}

/**
 * @param {Node} node
 * @param {boolean} isCapturing
 */
function track(node, isCapturing) {
  if (node instanceof Element) {
    const value = valueIn(node);
    if (value !== undefined) state.values.set(node, value);
    if (FRAME_OWNERS.has(node.localName))
      trackFrame(/** @type {HTMLElement} */ (node), isCapturing);
  } else if (node === document || node instanceof ShadowRoot) {
    const all = { subtree: true, childList: true, attributes: true, characterData: true };
    state.observer?.observe(node, all);
    if (node instanceof ShadowRoot) state.roots.add(node);
  }
}

/**
 * @param {HTMLElement} owner
 * @param {boolean} isCapturing
 */
function trackFrame(owner, isCapturing) {
  const isLate = isCapturing && !state.frames.has(owner);
  state.frames.add(owner);
  if (isLate && state.hold?.isStrict) {
    state.lateFrames.set(owner, { since: performance.now(), inspections: 0 });
    blank(owner, state.hold.isPrint);
  } else if (isLate) {
    state.wasExposed = true;
  }
}

/** @param {string} text */
function isKnown(text) {
  if (state.known.has(text)) return true;
  for (const part of state.known) if (part.length > 2 && text.includes(part)) return true;
  return false;
}

/** @param {Piece[]} pieces */
function keepUnread(pieces) {
  if (pieces.length === 0) return;
  if (state.unreadPieces > MAX_UNREAD_PIECES) {
    Object.assign(state, { unread: [], unreadPieces: 0, changed: null, wasExposed: true });
  }
  for (const piece of pieces) {
    piece.wasDots = (concealed.size > 0 || piece.source === '#value') && isDots(piece);
  }
  state.unread.push(pieces);
  state.unreadPieces += pieces.length;
}
