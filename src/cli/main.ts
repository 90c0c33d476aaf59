import { CommanderError } from 'commander';
import { type CodeCache, keepCheckedIn } from '../config/checked.js';
import { errorCode, MirrorError, messageOf, UsageError } from '../system/errors.js';
import { defaultStateDir } from '../system/files.js';
import { type HeadStart, useHeadStart } from '../system/head-start.js';
import { packageVersion } from '../system/package.js';
import { canonicalPath } from '../system/paths.js';
import { blockedOtherwise, blockedStateFolder } from '../system/sandbox.js';
import { flushed, forgetClosedTerminal, onFailedWrite, outputLoss } from '../ui/output.js';
import { print, say } from '../ui/terminal.js';
import { background } from './background.js';
import { candidates } from './commands/completion.js';
import { statusOfSignal } from './interrupt.js';
import { createProgram } from './program.js';
import { routed } from './routed.js';

/** These pass a command's status on, so a failure of their own needs a number that stands apart. */
const RELAYING = ['run', 'task', 'exec', 'shell', 'attach'];

function failureCode(error: unknown, command: string | undefined): number {
  if (error instanceof CommanderError && error.exitCode === 0) return 0;
  if (RELAYING.includes(command ?? '')) return 125;
  return error instanceof UsageError || error instanceof CommanderError ? 2 : 1;
}

function adviceOn(error: NodeJS.ErrnoException): string {
  const { code, path, message } = error;
  const stateDir = defaultStateDir();
  const isState = [stateDir, canonicalPath(stateDir)].some((folder) => `${path}/`.startsWith(`${folder}/`));
  const blocked = isState ? blockedStateFolder(error, stateDir) : blockedOtherwise(message);
  if (blocked) return blocked;
  const isFull = code === 'ENOSPC' || code === 'EDQUOT';
  if (path !== undefined) return isFull ? 'That disk is full. Free some space on it' : "Check that path's permissions";
  return `Check the ${isFull ? 'free space' : 'permissions'} of ${stateDir}, and of the project's folder`;
}

function explain(error: unknown): void {
  if (error instanceof CommanderError) return;
  if (error instanceof MirrorError) error.message.split('\n').forEach(say);
  else if (errorCode(error) !== undefined) say(`${messageOf(error)}. ${adviceOn(error as NodeJS.ErrnoException)}`);
  else say(`internal error: ${messageOf(error)}. Set MIRROR_DEBUG=1 for a trace to report`);
  if (process.env.MIRROR_DEBUG && error instanceof Error) error.stack?.split('\n').forEach(say);
}

/** Lost output is a failure, whatever the command made of its work. */
async function exit(status: number, command: string | undefined): Promise<never> {
  const flushBoth = (): Promise<unknown> => Promise.all([flushed(process.stdout), flushed(process.stderr)]);
  await flushBoth();
  const loss = outputLoss();
  if (loss === undefined) process.exit(status);
  say(loss);
  await flushBoth();
  process.exit(failureCode(loss, command));
}

async function perform(args: string[], onCommand: (name: string) => void): Promise<number> {
  if (args[0] === 'background') return background(args.slice(1));
  if (args[0] === 'routed') {
    onCommand('run');
    return routed(args.slice(1));
  }
  if (args[0] === '--version') {
    print([packageVersion()]);
    return 0;
  }
  const program = createProgram(packageVersion(), args);
  program.hook('preSubcommand', (_, chosen) => onCommand(chosen.name()));
  if (args[0] === 'complete') print(candidates(program, args.slice(1)));
  else await program.parseAsync(args, { from: 'user' });
  return Number(process.exitCode ?? 0);
}

/** Ends the process, which an idle stdin or a lingering connection must not keep alive. */
export async function main(args: string[], cache?: CodeCache, headStart?: HeadStart): Promise<void> {
  keepCheckedIn(cache);
  useHeadStart(headStart);
  let command: string | undefined;
  let _exiting: Promise<never> | undefined;
  const leave = (status: number): void => {
    _exiting ??= exit(status, command);
  };
  process.on('exit', forgetClosedTerminal);
  onFailedWrite(() => leave(statusOfSignal('PIPE')));
  process.on('uncaughtException', (error) => {
    explain(error);
    process.exit(failureCode(error, command));
  });
  try {
    leave(
      await perform(args, (name) => {
        command = name;
      }),
    );
  } catch (error) {
    explain(error);
    leave(failureCode(error, command));
  }
}
