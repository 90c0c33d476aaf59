import { spawn } from 'node:child_process';
import type { HeadStart } from '../system/head-start.js';
import { type Channel, type ChannelEnd, collectTail } from './transport.js';

/** How long to wait for stderr's end, which a ProxyCommand or a daemon may keep open for ever. */
const STDERR_GRACE_MS = 100;

export interface ChildChannel extends Channel {
  /** The last of its stderr so far. */
  stderr(): string;
}

interface ChildOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** For a child that the launcher may have started already. */
  ahead?: HeadStart;
}

/** A child in a session of its own: Ctrl-C reaches only us, and it cannot prompt on the terminal. */
export function childChannel(
  program: string,
  args: string[],
  { env = process.env, cwd = '/', ahead }: ChildOptions = {},
): ChildChannel {
  const options = { cwd, env, detached: true };
  const child = ahead?.spawn({ program, args, ...options }) ?? spawn(program, args, options);
  const stderr = collectTail(child.stderr);
  child.stdin.on('error', () => {});
  const ended = new Promise<ChannelEnd>((resolve) => {
    child.on('error', (error) => resolve({ status: 127, stderr: `cannot run ${program}: ${error.message}` }));
    child.on('exit', (status) => {
      const finish = (): void => {
        clearTimeout(timer);
        child.stderr.destroy();
        resolve({ status, stderr: stderr() });
      };
      const timer = setTimeout(finish, status === 0 || child.stderr.closed ? 0 : STDERR_GRACE_MS);
      child.stderr.on('close', finish);
    });
  });
  return {
    stdin: child.stdin,
    stdout: child.stdout,
    ended,
    stderr,
    destroy() {
      child.stdin.destroy();
      child.stdout.destroy();
      child.stderr.destroy();
      child.kill();
      child.unref();
    },
  };
}
