import { isUtf8 } from 'node:buffer';
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { asBytes, type Bytes, toText } from './bytes.js';
import { errorCode, MirrorError } from './errors.js';
import { headStart } from './head-start.js';
import { canonicalPath, currentFolder, gitFolders } from './paths.js';

export interface GitOptions {
  input?: Buffer | string;
  env?: NodeJS.ProcessEnv;
  /** Exit statuses, besides 0, that are answers and not failures. */
  allow?: number[];
  /** Any message counts as a failure. */
  mustBeQuiet?: boolean;
  /** Every run begins with this very command, which changes nothing and reads no input. So it may get a head start. */
  isRoutine?: boolean;
  onSpawn?(pid: number): void;
  /** Takes the output as it arrives, which is then not kept. */
  onOutput?(chunk: Buffer): void;
  signal?: AbortSignal;
}

export class GitMissing extends MirrorError {}

// Within a git hook these are set, and would point every command at the hook's repository.
const REDIRECTING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY|NAMESPACE|\w+_PATHSPECS)$/;
/** Node can pass only UTF-8 to a program, so a shell spells out any other name. */
const ENTER_AND_RUN = 'cd -P "$(printf %b "$1")" && shift && exec git "$@"';

export function withoutGitRedirection(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !REDIRECTING.test(name)));
}

function start(program: string, cwd: string, args: string[], options: GitOptions): ChildProcessWithoutNullStreams {
  const env = { ...withoutGitRedirection(process.env), GIT_OPTIONAL_LOCKS: '0', ...options.env };
  const ahead = options.isRoutine ? headStart() : undefined;
  const child = ahead?.spawn({ program, args, cwd, env, detached: false }) ?? spawn(program, args, { cwd, env });
  child.stdin.on('error', () => {});
  return child;
}

export function spawnGit(cwd: string, args: string[], env?: NodeJS.ProcessEnv): ChildProcessWithoutNullStreams {
  return start('git', cwd, args, { env });
}

function outputOf(
  child: ChildProcessWithoutNullStreams,
  cwd: string,
  args: string[],
  options: GitOptions,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    const stop = (reason: unknown): void => {
      child.stdout.destroy();
      child.kill();
      reject(reason);
    };
    const onAbort = (): void => stop(options.signal?.reason);
    child.stdout.on('data', (chunk: Buffer) => {
      try {
        if (options.onOutput) options.onOutput(chunk);
        else stdout.push(chunk);
      } catch (error) {
        stop(error);
      }
    });
    child.stderr.on('data', (chunk: Buffer) => stderr.push(chunk));
    child.stdin.end(options.input);
    if (child.pid) options.onSpawn?.(child.pid);
    child.on('error', (error) => {
      if (errorCode(error) !== 'ENOENT') reject(error);
      else if (existsSync(cwd)) reject(new GitMissing('git is not installed on this machine. Install it'));
      else reject(new MirrorError(`${cwd} is gone`));
    });
    child.on('close', (status) => {
      options.signal?.removeEventListener('abort', onAbort);
      const isAnswer = status === 0 || options.allow?.includes(status ?? -1);
      if (isAnswer && !(options.mustBeQuiet && stderr.length > 0)) return resolve(Buffer.concat(stdout));
      const command = args.find((word) => /^[a-z][a-z-]+$/.test(word));
      reject(new MirrorError(`git ${command} failed in ${cwd}: ${Buffer.concat(stderr).toString().trim()}`));
    });
    if (options.signal?.aborted) onAbort();
    else options.signal?.addEventListener('abort', onAbort);
  });
}

export async function git(cwd: string, args: string[], options: GitOptions = {}): Promise<Buffer> {
  return outputOf(start('git', cwd, args, options), cwd, args, options);
}

/** The output as text, without its last newline. */
export async function gitText(cwd: string, args: string[], options?: GitOptions): Promise<string> {
  return (await git(cwd, args, options)).toString().replace(/\n$/, '');
}

/** The git folder that the user's own git would use, started as we were. */
function ambientGitFolder(): string | undefined {
  if (process.env.GIT_DIR) return canonicalPath(process.env.GIT_DIR);
  for (let folder = currentFolder(); ; folder = dirname(folder)) {
    const own = gitFolders(folder)?.own;
    if (own || folder === dirname(folder)) return own && canonicalPath(own);
  }
}

/**
 * The index that GIT_INDEX_FILE names, if it is this worktree's. A hook of `git commit -a` finds there what is about
 * to be committed. An index in a git folder belongs to that folder, and any other to the repository we were started in.
 */
export function redirectedIndex(top: string): string | undefined {
  const named = process.env.GIT_INDEX_FILE;
  const own = named && gitFolders(top)?.own;
  if (!own) return undefined;
  const index = resolve(top, named);
  if (!existsSync(index)) return undefined;
  const owner = existsSync(join(dirname(index), 'HEAD')) ? canonicalPath(dirname(index)) : ambientGitFolder();
  return owner === canonicalPath(own) ? index : undefined;
}

/** An `onOutput` that hands on runs of whole records, each with its NUL, so that a long listing is never held. */
export function wholeRecords(take: (records: Bytes) => void): (chunk: Buffer) => void {
  let rest = '';
  return (chunk) => {
    const end = chunk.lastIndexOf(0) + 1;
    if (end > 0) take(asBytes(rest + chunk.toString('latin1', 0, end)));
    rest = (end > 0 ? '' : rest) + chunk.toString('latin1', end);
  };
}

export function isText(path: Bytes): boolean {
  return isUtf8(Buffer.from(path, 'latin1'));
}

/** git in a repository of a tree, seeing the index that the user's git would. `top` may be any bytes. */
export async function gitAt(root: string, top: Bytes, args: string[], options: GitOptions = {}): Promise<Buffer> {
  const folder = join(root, toText(top));
  if (isText(top)) {
    const index = redirectedIndex(folder);
    return git(folder, args, index ? { ...options, env: { GIT_INDEX_FILE: index, ...options.env } } : options);
  }
  const escaped = top.replace(/[^\w/]/g, (byte) => `\\0${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
  const child = start('sh', root, ['-c', ENTER_AND_RUN, 'sh', `./${escaped}/.`, ...args], options);
  return outputOf(child, folder, args, options);
}
