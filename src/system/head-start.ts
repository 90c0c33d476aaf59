import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { confinement } from './sandbox.js';

// A run begins by starting ssh and git, nearly always as the last run in that folder did. So the launcher starts them at
// once from a note, and they work while the program loads. The program takes one over only if it would have started exactly
// that, and the rest are ended. Only a program that changes nothing until it gets input may be noted.

type Child = ChildProcessWithoutNullStreams;

export interface Start {
  program: string;
  args: string[];
  cwd: string;
  /** The whole environment. The note has only what was added to this process's, so no secret is in it. */
  env: NodeJS.ProcessEnv;
  detached: boolean;
}

interface Note {
  /** The folder, and the sandbox that the run was in. */
  place: string;
  /** Files that must not have changed since, with their signatures. */
  needs: Record<string, string>;
  starts: Start[];
}

/** A program that was started longer ago is not taken over, since what it has read may be out of date. */
const LONGEST_LEAD_MS = 1000;

function signatureOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${stats?.ino} ${stats?.ctimeMs}`;
}

function keyOf({ program, args, cwd, env, detached }: Start): string {
  return JSON.stringify([program, args, cwd, env, detached]);
}

function start({ program, args, ...options }: Start): Child {
  return spawn(program, args, options);
}

export class HeadStart {
  private readonly began = Date.now();
  private readonly file: string;
  private readonly running = new Map<string, Child>();
  private readonly next: Note;
  private readonly noted = new Set<string>();
  private text = '';

  /** The folder must be this user's alone, since what its notes name is run. */
  constructor(folder: string) {
    const { dev, ino } = statSync('.');
    this.file = `${folder}/head-start-${dev}-${ino}`;
    this.next = { place: [process.cwd(), ...confinement()].join('\0'), needs: {}, starts: [] };
    process.on('exit', () => this.end());
    setTimeout(() => this.dropUnused(), LONGEST_LEAD_MS).unref();
    try {
      this.text = readFileSync(this.file, 'utf8');
      this.follow(JSON.parse(this.text));
    } catch {
      // With no note, or a damaged one, the program starts everything itself.
    }
  }

  /** Milliseconds, from before any program that may still be taken over was started. */
  earliestStart(): number | undefined {
    return this.running.size > 0 ? this.began : undefined;
  }

  /** The next run starts nothing ahead if this file has changed by then. */
  dependOn(path: string): void {
    this.next.needs[path] = signatureOf(path);
  }

  /** Takes the program over if it is running, and else starts it. Either way it is noted for the next run. */
  spawn(wanted: Start): Child {
    const key = keyOf(wanted);
    const added = Object.entries(wanted.env).filter(([name, value]) => process.env[name] !== value);
    if (!this.noted.has(key)) this.next.starts.push({ ...wanted, env: Object.fromEntries(added) });
    this.noted.add(key);
    if (Math.abs(Date.now() - this.began) > LONGEST_LEAD_MS) this.dropUnused();
    const child = this.running.get(key);
    this.running.delete(key);
    return child ?? start(wanted);
  }

  private follow({ place, needs, starts }: Note): void {
    if (place !== this.next.place || Object.entries(needs).some(([path, was]) => signatureOf(path) !== was)) return;
    for (const noted of starts) {
      const whole = { ...noted, env: { ...process.env, ...noted.env } };
      // Node throws away the unread output of a child that has ended, so such a one is of no use.
      const forget = (): void => void this.running.delete(keyOf(whole));
      this.running.set(keyOf(whole), start(whole).on('error', forget).on('exit', forget));
    }
  }

  private dropUnused(): void {
    for (const child of this.running.values()) {
      child.stdout.destroy();
      child.kill();
    }
    this.running.clear();
  }

  private end(): void {
    this.dropUnused();
    try {
      const text = JSON.stringify(this.next);
      if (text !== this.text) writeFileSync(this.file, text, { mode: 0o600 });
    } catch {
      // It only saves time.
    }
  }
}

let current: HeadStart | undefined;

/** Only the program calls this, with what its launcher has begun. */
export function useHeadStart(given: HeadStart | undefined): void {
  current = given;
}

export function headStart(): HeadStart | undefined {
  return current;
}
