import type { Bytes } from '../../system/bytes.js';
import { HostError } from '../../system/errors.js';
import { assign, joinScripts, type Script, sh, words } from '../script.js';
import { compact, sourceOf } from '../scripts.js';
import type { Session } from '../session.js';
import { cacheScript } from './caches.js';
import { exportScript } from './environment.js';
import { type Needs, requireFolder } from './folder.js';
import { type Mirror, metaFolderOf } from './mirror.js';
import { judgePrepare, type Prepare, prepareEnvironment } from './prepare.js';
import { define, inOrder, invoke, raw, relative, type Step, send, useRoot } from './step.js';

export interface TerminalSize {
  rows: number;
  columns: number;
}

export interface Launch {
  /** For meta.json, which the host completes. */
  meta: Record<string, string>;
  command: readonly string[];
  /** Relative to the mirror; the top is the empty string. */
  folder: string;
  /** Made for the command where the mirror has nothing. Each is followed by those in it. */
  emptyFolders: readonly Bytes[];
  env: Record<string, string>;
  umask: number;
  timeoutSeconds: number;
  prepare?: Prepare;
  needs?: Needs;
  /** Those that are forwarded to it, and so must be free. */
  ports?: readonly number[];
  tty?: TerminalSize;
  hasInput: boolean;
  mergesOutput: boolean;
  isDetached: boolean;
  /** It is stopped once it has had no client for 15 minutes. */
  awaitsClient: boolean;
  /** Its outputs are to wait for a pull. */
  pulls: boolean;
}

function flag(isSet: boolean): string {
  return isSet ? '1' : '';
}

/** As a change to the host's own, which may still forbid the group and others to write: its accounts are not ours. */
function umaskChange(umask: number): string {
  const clauses = [...'rwxrwx'].flatMap((right, place) => {
    const who = place < 3 ? 'g' : 'o';
    if (umask & (0o40 >> place)) return `${who}-${right}`;
    return right === 'w' ? [] : `${who}+${right}`;
  });
  return clauses.join(',');
}

function launchScript({ session: { host }, path }: Mirror, launch: Launch): Script {
  return joinScripts(
    [
      assign({
        RB_FOLDER: launch.folder,
        RB_HOST: host.name,
        RB_SETUP: host.setup ?? '',
        RB_PREPARE: launch.prepare?.run ?? '',
        RB_META: metaFolderOf(path),
        RB_OWN_UMASK: launch.umask.toString(8).padStart(4, '0'),
        RB_UMASK: umaskChange(launch.umask),
      }),
      sh`rb_launch() { exec ${words(host.launcher)} "$@"; }`,
      sh`rb_empty_folders() { rb_make_folders ${words(launch.emptyFolders.map(relative))}; }`,
      cacheScript(host, launch.folder),
      sh`set -- ${words(launch.command)}`,
      compact(sourceOf('job/launch')),
    ],
    '\n',
  );
}

export function startStep(mirror: Mirror, launch: Launch): Step {
  const environments = [mirror.session.host.env, launch.env].map((env) => raw(exportScript(env)));
  return inOrder(
    launch.needs && requireFolder(launch.needs),
    launch.prepare && judgePrepare(mirror.session.host, launch.prepare),
    define({
      RB_JOB_HEAD: JSON.stringify({ mirror: mirror.path, ...launch.meta }).slice(0, -1),
      RB_TIMEOUT: launch.timeoutSeconds.toFixed(3).replace(/\.000$/, ''),
      RB_TTY: launch.tty ? `rows ${launch.tty.rows} cols ${launch.tty.columns}` : '',
      RB_PORTS: launch.ports?.join(' ') ?? '',
      RB_STDIN: flag(launch.hasInput),
      RB_MERGE: flag(launch.mergesOutput),
      RB_DETACHED: flag(launch.isDetached),
      RB_AWAITS_CLIENT: flag(launch.awaitsClient),
      RB_PULLS: flag(launch.pulls),
      RB_DISK_KIB: mirror.disk ? Math.floor(mirror.disk.totalBytes / 1024) : '',
    }),
    invoke(
      'job/start',
      'start',
      raw(launchScript(mirror, launch)),
      ...environments,
      raw(launch.prepare ? prepareEnvironment(launch.prepare) : ''),
    ),
  );
}

/** Sends a request that has a `startStep` in it, and returns the host's warnings once the job has started. The rest of the reply is still to be read. */
export async function sendStart(session: Session, { modules, script }: Step): Promise<string[]> {
  await session.request(modules, script);
  const reply = await session.read('started');
  if (!reply.ok) throw new HostError(session.host.name, 'job', 'the push could not be finished. Check the free space');
  return reply.all('warning').flat();
}

/** After a lost link: ends the run's earlier sessions, and tells whether its job exists. From then on it cannot start. */
export async function resume(session: Session): Promise<boolean> {
  return (await send(session, inOrder(useRoot(), invoke('mirror/hold', 'resume')))).ok;
}
