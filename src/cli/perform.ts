import { builtInConfig, loadRemoteConfig } from '../config/load.js';
import { NoHost } from '../run/place.js';
import { leaveJob } from '../run/rejoin.js';
import { type Root, withRoot } from '../run/root.js';
import { runnerOf } from '../run/service.js';
import type { Io, RunResult, RunSpec } from '../run/spec.js';
import type { Stayed } from '../state/stayed.js';
import { UsageError } from '../system/errors.js';
import { headStart } from '../system/head-start.js';
import { showCommand } from '../system/shell.js';
import { plural } from '../system/text.js';
import { Timings } from '../system/timings.js';
import { differences, sayEnding } from '../ui/ending.js';
import { directSink, outputsAreOne } from '../ui/job-output.js';
import { print, say } from '../ui/terminal.js';
import { dryRun } from './dry-run.js';
import { runInPlace, runOrFallBack } from './fall-back.js';
import { forwarding } from './forward.js';
import { relaying, statusOfSignal } from './interrupt.js';
import { batchPlan, performBatch } from './perform-batch.js';
import { openRoot, type RunOptions, readRunSpec, withTaskFlags } from './run-spec.js';
import { inputOf, silentInput, TERMINAL } from './streams.js';

/** What `run`, `task` and a routed command do once they know their words. Returns the exit code. */
export function perform(words: string[], options: RunOptions): Promise<number> {
  return performRun(words, options).catch((error: unknown) => {
    throw options.isRouted ? withWayOut(error, words) : error;
  });
}

async function performRun(words: string[], given: RunOptions): Promise<number> {
  const options = withTaskFlags(given);
  const timings = new Timings();
  const config = loadRemoteConfig(options.config);
  if (config.source) headStart()?.dependOn(config.source);
  const root = openRoot(options, config, !options.all);
  const spec = readRunSpec(root, config, words, options);
  if (config.source === null)
    say('no inventory, so this builds on the built-in host local. Add hosts with: mirror init HOST');
  if (options.dryRun) return withRoot(root, () => dryRun(root, spec, options));
  const plan = batchPlan(options);
  timings.lap('start-up');
  // This machine has no tags, so a command that needs one would prove nothing here.
  const fallsBack = Boolean(config.fallback_local && spec.ambient && spec.project.tags.length === 0);
  try {
    return await relaying(async (interrupt) => {
      if (!plan)
        return forwarding(root.access, spec.hosts, options, (onStarted, onChosen) =>
          performOne(root, spec, options, fallsBack, { interrupt, timings, onStarted, onChosen }),
        );
      const { status, stayed } = await performBatch(root, spec, plan, interrupt);
      if (spec.ambient && !spec.detach) sayHowItEnded(spec, options, 'all its jobs', status, stayed);
      return status;
    });
  } finally {
    root.close();
    if (options.timings)
      for (const [name, ms] of [...timings.laps, ['total', performance.now()] as const])
        say(`timing ${name.padEnd(8)} ${ms.toFixed(0).padStart(6)} ms`);
  }
}

async function performOne(
  root: Root,
  spec: RunSpec,
  options: RunOptions,
  fallsBack: boolean,
  hooks: Omit<Io, 'sink'>,
): Promise<number> {
  const sink = directSink(root.path, spec.mapsPaths);
  const terminal = options.tty ? TERMINAL : undefined;
  const input = inputOf(options);
  const stdin = input ?? (spec.isService ? silentInput() : undefined);
  const io = { ...hooks, sink, stdin, terminal, mergeOutput: !options.detach && outputsAreOne() };
  // A service ends with its client, also when the terminal closes.
  if (spec.isService) process.on('SIGHUP', () => process.kill(process.pid, 'SIGTERM'));
  else if (spec.rejoins) leaveJobWhenTold(root, hooks.interrupt);
  const setting = options.fallbackLocal ? '--fallback-local' : fallsBack && !options.isRouted && 'fallback_local';
  let result: RunResult;
  try {
    result = await (setting ? runOrFallBack(root, spec, io, setting) : runnerOf(spec)(root, spec, io)).finally(
      sink.flush,
    );
  } catch (error) {
    if (!(error instanceof NoHost && fallsBack && options.isRouted)) throw error;
    root.access.log.warn(error.failures.at(-1)?.message ?? error.message);
    // The real program needs the ports that a forward has taken.
    for (const here of builtInConfig().hosts) hooks.onChosen?.(here);
    const status = await runInPlace(spec, { ...hooks, stdin: input });
    sayEnding('this machine', status, process.uptime(), ['No host could take it, and fallback_local is set'], true);
    return status;
  }
  const { id, host, exitCode, pulled, stayed } = result;
  if (exitCode === null) {
    print([id]);
    for (const line of differences(spec)) say(line);
    say(`started on ${host}. Watch it with mirror logs -f, or finish the run with: mirror attach ${id}`);
    return 0;
  }
  if (pulled.length > 0) root.access.log.detail(`pulled ${plural(pulled.length, 'file')}`);
  if (exitCode === 127)
    say(`status 127 means that a command was not found. ${adviceOn127(spec.command[0] ?? '', host)}`);
  sayHowItEnded(spec, options, host, exitCode, stayed);
  return exitCode;
}

/** A routed command ends with a line in a pipe too, and so does a task that took a variable unasked, lacked one, or left something behind. */
function sayHowItEnded(spec: RunSpec, options: RunOptions, host: string, status: number, stayed: Stayed[] = []): void {
  const { going = {}, held = [] } = spec.ambient ?? {};
  const isDue = options.isRouted || stayed.length + held.length + Object.keys(going).length > 0;
  sayEnding(host, status, process.uptime(), differences(spec, stayed), isDue);
}

/** A routed command takes no flags, so its errors name the one way out that its user can type. */
function withWayOut(error: unknown, words: readonly string[]): unknown {
  if (!(error instanceof NoHost || error instanceof UsageError) || error.message.includes('MIRROR_LOCAL')) return error;
  const always =
    error instanceof NoHost ? '\nfallback_local: true in the inventory does that whenever no host is in reach' : '';
  error.message += `\nto run it on this machine: MIRROR_LOCAL=1 ${showCommand(words)}${always}`;
  return error;
}

/** Only the last client to leave stops a job, and TERM leaves it running even then, as HUP and KILL do unasked. */
function leaveJobWhenTold(root: Root, interrupt: AbortSignal | undefined): void {
  // This listener comes before those that stop the job.
  interrupt?.addEventListener('abort', () => {
    const { id, isDeserted } = leaveJob(root, interrupt.reason === 'TERM') ?? {};
    if (id === undefined) return;
    const how = isDeserted
      ? '. Give the same command within 15 minutes to rejoin it, or stop'
      : ', since another client follows it. Stop';
    say(`job ${id} goes on${how} it with: mirror cancel ${id}`);
    process.exit(statusOfSignal(interrupt.reason));
  });
}

function adviceOn127(program: string, host: string): string {
  if (/^\w+=/.test(program)) return 'To set a variable, use --env NAME=VALUE';
  if (/[\s;|&]/.test(program)) return "For a shell line, use --shell 'LINE'";
  return `Check its spelling. If only a login shell finds the tool on ${host}, give that host login_shell: true in the inventory, or a setup line`;
}
