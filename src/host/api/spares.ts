import type { SpareRule } from '../../config/toolchains.js';
import { asBytes, type Bytes } from '../../system/bytes.js';
import type { Session } from '../session.js';
import { type Mirror, readMirror } from './mirror.js';
import { invoke, raw, regardless, type Step, send } from './step.js';

export interface Spare {
  name: string;
  /** Its last root's HEAD. Empty if that had none. */
  commit: string;
  /** The text of its owner record. */
  record: string;
}

/** What a spare keeps besides tracked files. */
export interface Keeps {
  /** What a `prepare` made stays only for a project that has one, which will look at it. */
  prepares: boolean;
  /** Installs that are known by their name. */
  names: readonly string[];
  rules: readonly SpareRule[];
  /** POSIX regular expressions for paths. */
  warm: readonly string[];
}

/** On what terms a mirror is kept once its root is done with it. */
export interface Terms {
  most: number;
  /** Names the client and the repository whose roots may take it. */
  pool: string;
  commit: string;
  /** Its owner record as a spare, up to the time. */
  recordHead: string;
  keeps: Keeps;
  /** Pushed paths that are not to stay. A folder stands for all that was pushed into it. */
  untracked: readonly Bytes[];
}

/** For remote/gc/strip.awk, which knows a newline in a path as \x01. */
function asLines(entries: readonly string[]): string {
  return entries.map((entry) => entry.replaceAll('\n', '\x01')).join('\n');
}

function rulesText({ prepares, names, rules, warm }: Keeps): string {
  return asLines([
    ...(prepares ? ['prepares\t'] : []),
    ...names.map((name) => `named\t${name}`),
    ...rules.flatMap(({ markers, keeps = [] }) => markers.map((marker) => `folder\t${marker} ${keeps.join('|')}`)),
    ...warm.map((pattern) => `warm\t${pattern}`),
  ]);
}

/** They stay on the host, since neither the root nor this process need be there when the mirror is let go. */
export function setTerms({ most, pool, commit, recordHead, keeps, untracked }: Terms): Step {
  const lists = [rulesText(keeps), raw(asBytes(asLines(untracked)))];
  return regardless(invoke('mirror/inherit', 'set_terms', most, pool, commit, recordHead, ...lists));
}

export function dropTerms(): Step {
  return regardless(invoke('mirror/make', 'drop_terms'));
}

export async function listSpares(session: Session, pool: string): Promise<Spare[]> {
  const reply = await send(session, invoke('mirror/inherit', 'list_spares', pool));
  return reply.all('spare').map(([name = '', commit = '', record = '']) => ({ name, commit, record }));
}

/** Swaps the run's empty mirror for the first of the spares that can be had. Nothing if none can. */
export async function takeSpare(
  session: Session,
  pool: string,
  keeps: Keeps,
  names: readonly string[],
): Promise<Mirror | undefined> {
  const reply = await send(session, invoke('mirror/inherit', 'take_spare', pool, rulesText(keeps), ...names));
  return reply.ok ? readMirror(session, reply) : undefined;
}
