import type { Bytes } from '../../system/bytes.js';
import { type Entries, type FileFacts, indexPaths, isAsRemembered } from '../tree/tree.js';
import { type Pulled, pulledInTurn } from './pulled.js';

/** What is known of the local tree as the run saw it. */
export interface Evidence {
  /** The run's place among those of its root. */
  turn: number;
  /** The last push to this mirror. */
  pushed?: Entries;
  /** The mirror is known to have received that push. */
  hasLanded: boolean;
  baseline?: Entries;
  /** Milliseconds. Only for files that the run did not look at: one that has not changed since then is an old output. */
  began?: number;
  /** When the job started, by the host's clock. An output from before then never replaces a newer local file. */
  startedAt?: number;
  /** What the host added to the job's. */
  umask?: number;
}

/** Whether a local file may be replaced. With `unknown`, only its times can tell. */
export type Verdict = 'replace' | 'keep' | 'unknown';

/** Compares signatures and turns, so that no clock decides. */
export function judgeBy(
  evidence: Evidence,
  pulled: Pulled,
  sources = evidence.pushed && indexPaths(evidence.pushed),
): (path: Bytes, stats: FileFacts) => Verdict {
  const { turn, pushed, hasLanded, baseline } = evidence;
  let indexes: (Map<Bytes, number> | undefined)[] | undefined;
  return (path, stats) => {
    indexes ??= [sources, baseline && indexPaths(baseline)];
    const [asPushed, asSeen] = indexes.map((index) => index?.get(path));
    const pulledIn = pulledInTurn(pulled, path, stats);
    if (pulledIn === turn) return 'replace';
    if (pushed && asPushed !== undefined)
      return hasLanded && isAsRemembered(pushed, asPushed, stats) ? 'replace' : 'keep';
    if (pulledIn !== undefined) return pulledIn < turn ? 'replace' : 'keep';
    if (baseline && asSeen !== undefined) return isAsRemembered(baseline, asSeen, stats) ? 'replace' : 'keep';
    return 'unknown';
  };
}
