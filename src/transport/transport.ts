import type { Readable, Writable } from 'node:stream';
import type { HostConfig } from '../config/host.js';

export interface ChannelEnd {
  /** Null if the link was lost, or the command was killed. */
  status: number | null;
  /** The last of its stderr, for messages. */
  stderr: string;
}

/** One command on a host. Bytes pass unchanged in both directions. */
export interface Channel {
  stdin: Writable;
  stdout: Readable;
  /** Never rejects. */
  ended: Promise<ChannelEnd>;
  destroy(): void;
}

export interface Transport {
  /** Has the host's login shell run a command. A routine one changes nothing unasked, and the next run will give it too. */
  open(command: string, isRoutine?: boolean): Promise<Channel>;
  /**
   * Called when a channel ended, or stayed silent, before its command was heard from.
   * Returns if another try may work, and otherwise throws the error to report.
   */
  recover(end: ChannelEnd | 'silent'): Promise<void>;
  /** A connection to a port at one of the host's loopback addresses. Its status is 0 unless it failed. */
  tunnel?(port: number, address: string): Promise<Channel>;
  /**
   * Gives up a connection that was shared with earlier runs, so that `logIn`, the first request, makes a new one.
   * Later runs get the new one if that succeeds.
   */
  renew?<T>(logIn: () => Promise<T>): Promise<T>;
  close(): void;
}

/** The library's `ssh` seam. */
export type Connector = (host: HostConfig) => Transport;

/** Where a tunnel leads if the server's own address is not known. sshd tries each address that the name has. */
export const FAR_LOOPBACK = 'localhost';

const STDERR_KEPT = 4096;

export function collectTail(stream: Readable): () => string {
  let tail = '';
  stream.on('data', (chunk: Buffer) => {
    tail = (tail + chunk.toString()).slice(-STDERR_KEPT);
  });
  return () => tail;
}

export function lastLine(text: string): string {
  return text.trim().split(/\r?\n/).at(-1)?.trim() ?? '';
}
