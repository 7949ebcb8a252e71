// Tells fillgate what text is new since it last asked, and keeps what it names concealed.
//
// While a picture is taken, each text is noted as it appears, before it can be painted. Between
// pictures only the changed nodes are noted, and after a few of them not even that.
/* global closedRoots, readAround, readStyled, valueIn, asPassage, concealed */
/* global holdersOf, isDots, conceal, blank, blanked, enforce, revealAllBut, unblankAllBut */
/* exported readChanges, concealFound, blankFrames, endHold, adoptRoots, ownDocument, closedSample */

/** Past these, reading the whole document again is the cheaper way. */
const MAX_CHANGED = 1000;
const MAX_IDLE_RECORDS = 5000;
const MAX_UNREAD_PIECES = 1_000_000;
const MAX_KNOWN = 256;
/** A page that undoes each concealment at once would never get to paint. */
const MAX_ROUNDS_IN_A_FRAME = 1000;
/** If fillgate has died, the page is put back. */
const LONGEST_HOLD_MS = 600_000;
/** A frame that was blanked as it arrived is shown once it has stayed so long. */
const AT_REST_AFTER_MS = 2000;
const FRAME_OWNERS = new Set(['iframe', 'frame', 'object', 'embed', 'fencedframe']);

/**
 * @typedef {object} Hold
 * @property {boolean} isPrint
 * @property {boolean} isStrict whether a frame that arrives is blanked, or spoils the picture
 */

const seen = {
  /** @type {MutationObserver | undefined} */
  observer: undefined,
  /** @type {Hold | null} */
  hold: null,
  /**
   * The nodes to read, and whether with all inside them. Null for the whole document.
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
   * The frames that were blanked as they arrived: when, and how many looks have come since.
   * @type {Map<HTMLElement, {since: number, looks: number}>}
   */
  lateFrames: new Map(),
  /** @type {Piece[][]} */
  unread: [],
  /** @type {Piece[][]} */
  sent: [],
  /** @type {Piece[]} */
  found: [],
  /**
   * Texts of this page that were judged secret, so that a redrawn one is concealed at once.
   * @type {Set<string>}
   */
  known: new Set(),
  /** Something may have been drawn that was never read. */
  hasLapsed: false,
  /** Where scripts are off, an observer is never called. */
  isHeard: false,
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
  if (!seen.observer) addEventListener('pagehide', endHold);
  seen.observer ??= new MutationObserver(hear);
  note(seen.observer.takeRecords());
  const wasHeld = seen.hold !== null;
  Object.assign(seen, { hold, rounds: 0 });
  if (everything || !seen.isHeard) seen.changed = null;
  seen.found.forEach(({ node }) => node.isConnected && noteNode(node, false));
  noteValues();
  readNoted(wasHeld);
  for (const root of seen.roots) if (!root.isConnected) seen.roots.delete(root);
  const others = [document, ...seen.roots].flatMap(readStyled);
  if (hold.isPrint) {
    others.push({ node: document, source: 'title', text: document.title });
    others.push({ node: document, source: 'href', text: document.URL });
  }
  keepUnread(others);
  seen.observer.observe(seen.probe, { characterData: true });
  seen.probe.data = '';
  const filled = [...seen.roots].filter((root) => root.firstChild);
  const closed = filled.filter((root) => root.mode === 'closed').length;
  const report = {
    passages: seen.unread.map(asPassage),
    hasLapsed: seen.hasLapsed || !wasHeld,
    conceals: concealed.size > 0 || seen.found.length > 0,
    roots: { open: filled.length - closed, closed },
    time: Date.now() / 1000,
  };
  Object.assign(seen, { sent: seen.unread, unread: [], unreadPieces: 0 });
  Object.assign(seen, { hasLapsed: false, isHeard: false });
  clearTimeout(seen.timer);
  seen.timer = setTimeout(endHold, LONGEST_HOLD_MS);
  return report;
}

/**
 * Conceals just these pieces of the last report.
 * @param {[number, number, string][]} finds each one's passage and piece, and its secret part
 * @returns {{wasLegible: boolean, isUnprintable: boolean}}
 */
function concealFound(finds) {
  const isPrint = Boolean(seen.hold?.isPrint);
  const outcome = { wasLegible: false, isUnprintable: false };
  // What came since the report has not been judged, and counts on staying as it was noted.
  const waiting = seen.unread.flat().filter((piece) => piece.wasDots);
  const kept = new Set(waiting.flatMap((piece) => holdersOf(piece, isPrint)));
  if (seen.known.size > MAX_KNOWN) seen.known.clear();
  seen.found = finds.map(([passage, number, part]) => {
    const piece = seen.sent[passage][number];
    const holders = holdersOf(piece, isPrint);
    // Text that has left its element can't say how it was drawn.
    const isDrawn = holders.length > 0 || piece.source === '#text';
    outcome.wasLegible ||= isDrawn && !piece.wasDots;
    outcome.isUnprintable ||= ['href', 'alt', 'title', 'aria-label'].includes(piece.source);
    if (isDrawn) seen.known.add(part).add(piece.text);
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
  for (const [owner, late] of seen.lateFrames) {
    // By then fillgate knows of it, and has either read it or named it among the owners.
    const isAtRest = (late.looks += 1) > 2 && performance.now() - late.since > AT_REST_AFTER_MS;
    if (isAtRest || !seen.hold?.isStrict) seen.lateFrames.delete(owner);
  }
  owners.forEach((owner) => blank(owner, Boolean(seen.hold?.isPrint)));
  unblankAllBut(new Set([...owners, ...seen.lateFrames.keys()]));
  return wasSeen;
}

function endHold() {
  cancelAnimationFrame(seen.animation);
  clearTimeout(seen.timer);
  for (const { node } of seen.unread.flat()) noteNode(node, false);
  Object.assign(seen, { hold: null, animation: 0, records: 0, unread: [], sent: [] });
  revealAllBut(new Set());
  blankFrames();
}

/** @param {Node[]} nodes some of which are inside closed shadow roots */
function adoptRoots(...nodes) {
  for (const node of nodes) {
    let root = node.getRootNode?.();
    for (; root instanceof ShadowRoot; root = root.host.getRootNode()) {
      if (root.mode === 'closed') closedRoots.set(root.host, root);
      if (!seen.roots.has(root)) noteNode(root, true);
    }
  }
  readNoted(true);
}

function ownDocument() {
  return document;
}

/** Shows whether the browser's markup includes closed roots. */
function closedSample() {
  const host = document.createElementNS('http://www.w3.org/1999/xhtml', 'div');
  host.attachShadow({ mode: 'closed' }).append('text');
  return host;
}

/** @param {MutationRecord[]} records */
function hear(records) {
  seen.isHeard = true;
  if (!seen.hold) {
    seen.records += records.length;
    if (seen.records > MAX_IDLE_RECORDS) seen.changed = null;
    note(records);
    if (!seen.changed) forget();
  } else if ((seen.rounds += 1) > MAX_ROUNDS_IN_A_FRAME) {
    Object.assign(seen, { changed: null, hasLapsed: true });
  } else {
    note(records);
    enforce(seen.hold.isPrint);
    readNoted(true, true);
  }
}

/** A script can change a box's value with no mutation. */
function eachFrame() {
  Object.assign(seen, { rounds: 0, animation: 0 });
  noteValues();
  readNoted(true);
}

function forget() {
  seen.observer?.disconnect();
  seen.roots.clear();
  seen.values.clear();
}

/** @param {MutationRecord[]} records */
function note(records) {
  for (const record of records) {
    if (!seen.changed) return;
    const { target, attributeName, addedNodes } = record;
    if (target === seen.probe || attributeName === 'class') continue;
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
  if (!seen.changed?.get(node)) seen.changed?.set(node, isDeep);
  if (seen.changed && seen.changed.size > MAX_CHANGED) seen.changed = null;
}

function noteValues() {
  for (const [box, value] of seen.values) {
    if (!box.isConnected) seen.values.delete(box);
    else if (valueIn(box) !== value) noteNode(box, false);
  }
}

/**
 * @param {boolean} isMidway whether a picture may be in the making
 * @param {boolean} [isUnpainted] whether the changes were only just made, so that dots come in time
 */
function readNoted(isMidway, isUnpainted = false) {
  /** @type {Map<Node, boolean>} */
  const changed = seen.changed ?? new Map([[document, true]]);
  seen.changed = new Map();
  const isPrint = Boolean(seen.hold?.isPrint);
  /** @type {Set<Node>} */
  const covered = new Set();
  for (const [start, isDeep] of changed) {
    // Printing may be over, and its nodes gone, before the observer is called.
    if (covered.has(start) || (!start.isConnected && !(isPrint && isMidway))) continue;
    const { before, own, after, attributes } = readAround(start, isDeep, (node) => {
      if (isDeep && changed.has(node)) covered.add(node);
      // Nothing says since when this root has been drawn.
      const isStrange = start === document && node instanceof ShadowRoot && !seen.roots.has(node);
      seen.hasLapsed ||= isUnpainted && isStrange;
      meet(node, isMidway);
    });
    for (const piece of isUnpainted && seen.known.size > 0 ? own.concat(attributes) : []) {
      if (isKnown(piece.text)) conceal(piece, holdersOf(piece, isPrint));
    }
    keepUnread(before.concat(own, after));
    keepUnread(attributes);
  }
  // A document with no box and no change is left at rest.
  const isAstir = seen.values.size > 0 || seen.rounds > 1;
  if (isAstir) seen.animation ||= requestAnimationFrame(eachFrame);
}

/**
 * @param {Node} node
 * @param {boolean} isMidway
 */
function meet(node, isMidway) {
  if (node instanceof Element) {
    const value = valueIn(node);
    if (value !== undefined) seen.values.set(node, value);
    if (FRAME_OWNERS.has(node.localName)) meetFrame(/** @type {HTMLElement} */ (node), isMidway);
  } else if (node === document || node instanceof ShadowRoot) {
    const all = { subtree: true, childList: true, attributes: true, characterData: true };
    seen.observer?.observe(node, all);
    if (node instanceof ShadowRoot) seen.roots.add(node);
  }
}

/**
 * @param {HTMLElement} owner
 * @param {boolean} isMidway
 */
function meetFrame(owner, isMidway) {
  const isLate = isMidway && !seen.frames.has(owner);
  seen.frames.add(owner);
  if (isLate && seen.hold?.isStrict) {
    seen.lateFrames.set(owner, { since: performance.now(), looks: 0 });
    blank(owner, seen.hold.isPrint);
  } else if (isLate) {
    seen.hasLapsed = true;
  }
}

/** @param {string} text */
function isKnown(text) {
  if (seen.known.has(text)) return true;
  for (const part of seen.known) if (part.length > 2 && text.includes(part)) return true;
  return false;
}

/** @param {Piece[]} pieces */
function keepUnread(pieces) {
  if (pieces.length === 0) return;
  if (seen.unreadPieces > MAX_UNREAD_PIECES) {
    Object.assign(seen, { unread: [], unreadPieces: 0, changed: null, hasLapsed: true });
  }
  for (const piece of pieces) {
    piece.wasDots = (concealed.size > 0 || piece.source === '#value') && isDots(piece);
  }
  seen.unread.push(pieces);
  seen.unreadPieces += pieces.length;
}
