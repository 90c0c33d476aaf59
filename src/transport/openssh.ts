import { execFile, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import type { HostConfig } from '../config/host.js';
import { HostError } from '../system/errors.js';
import { headStart } from '../system/head-start.js';
import { childChannel } from './child.js';
import type { ControlSocket } from './control-socket.js';
import { destinationArgs, resolveSsh, setting } from './ssh-config.js';
import { Backoff, changedKey, loginRefused, revokedKey, timedOut, unknownKey, unreachable } from './ssh-errors.js';
import { type Channel, type ChannelEnd, lastLine, type Transport } from './transport.js';

/** Lends the terminal to ssh for its prompts. */
export type Prompter = (login: () => Promise<void>) => Promise<void>;

export interface OpenSshOptions {
  socket: ControlSocket | undefined;
  /** Whether to leave a shared connection behind. One that exists is used either way. */
  persist: boolean;
  prompter?: Prompter;
}

// The first value given wins, so these override what the user's configuration says for interactive logins.
const FIXED = [
  'RemoteCommand=none',
  'RequestTTY=no',
  'ClearAllForwardings=yes',
  'ForwardAgent=no',
  'ForwardX11=no',
  'PermitLocalCommand=no',
  'ServerAliveCountMax=3',
  'LogLevel=INFO',
];

// Older versions of ssh refuse these keywords, so they are passed only where ssh -G shows them.
const NEWER = { sessiontype: 'default', stdinnull: 'no', forkafterauthentication: 'no' };

const DROPPED = /kex_exchange_identification|Connection (reset|closed) by|mux_client|Broken pipe|MaxStartups/;

/** ssh gives up altogether if it may not make a Unix socket, or bind one. Both come before the command is sent. */
const SOCKET_REFUSED = /^(muxclient: socket\(\)|unix_listener: |muxserver_listen: )/m;

// Such as OpenSSH 10.1's, that the key exchange is not post-quantum. They are the cause of nothing.
const NOTICES = /^(\*\* |Warning: Permanently added ).*\n?/gm;
const LOGIN_TIMED_OUT = /^Connection to \S+ port \d+ timed out\s*$/m;

/** ssh also gives up a login after three of these without a packet, and a person needs some minutes. */
const PATIENT = 'ServerAliveInterval=100';

/**
 * Where the shared connection has gone or has no session left, ssh logs in by itself. One that is started on a guess must
 * not: that costs a key exchange, and sshd shuts out an address whose logins keep breaking off.
 */
const NO_LOGIN = 'ProxyCommand=false';

/** ssh exits with 255 whatever went wrong, so only its words can choose the advice. */
function diagnose(host: HostConfig, { status, stderr }: ChannelEnd): HostError {
  if (status !== 255 && status !== null) {
    return new HostError(
      host.name,
      'shell',
      `the login shell did not start sh (status ${status}): ${lastLine(stderr)}`,
    );
  }
  if (/REVOKED HOST KEY|revoked by file/.test(stderr)) return revokedKey(host);
  if (/IDENTIFICATION HAS CHANGED/.test(stderr)) return changedKey(host);
  if (/Host key verification failed/.test(stderr)) return unknownKey(host);
  if (/Permission denied \(|Too many authentication failures/.test(stderr)) return loginRefused(host);
  if (LOGIN_TIMED_OUT.test(stderr)) return timedOut(host, stderr.replace(LOGIN_TIMED_OUT, ''));
  return unreachable(
    host,
    (/^.*(refused|timed out|resolve|No route|open failed).*$/m.exec(stderr)?.[0] ?? lastLine(stderr)).trim(),
  );
}

export class OpenSshTransport implements Transport {
  private resolved: string[] | undefined;
  private usedSocket = false;
  private prompted = false;
  private said = (): string => '';
  private readonly backoff: Backoff;

  constructor(
    private readonly host: HostConfig,
    private readonly options: OpenSshOptions,
  ) {
    this.backoff = new Backoff(host);
  }

  async open(command: string, isRoutine = false): Promise<Channel> {
    const { socket } = this.options;
    this.usedSocket = socket?.isOpen() ?? false;
    if (!this.usedSocket) await this.resolve();
    const ahead = isRoutine && this.usedSocket && !this.resolved ? headStart() : undefined;
    if (socket) ahead?.dependOn(socket.path);
    const args = this.args('BatchMode=yes', ...(ahead ? [NO_LOGIN] : []));
    const channel = childChannel('ssh', [...args, command], { ahead });
    this.said = () => channel.stderr().replace(NOTICES, '');
    return { ...channel, ended: channel.ended.then((end) => ({ ...end, stderr: end.stderr.replace(NOTICES, '') })) };
  }

  async tunnel(port: number, address: string): Promise<Channel> {
    await this.resolve();
    return childChannel('ssh', [
      '-W',
      address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`,
      ...this.args('BatchMode=yes'),
    ]);
  }

  async recover(end: ChannelEnd | 'silent'): Promise<void> {
    if (end === 'silent') {
      if (this.usedSocket) return this.dropSocket();
      return this.options.socket?.fallBack() ? undefined : this.ask(timedOut(this.host, this.said()), PATIENT);
    }
    if (this.options.socket && SOCKET_REFUSED.test(end.stderr)) {
      this.options.socket.giveUp();
      this.options.socket = undefined;
      return;
    }
    // The shortcut for an open socket skips ssh -G, and may be what failed.
    if (!this.resolved && !/timed out/.test(end.stderr)) return this.resolve();
    const error = diagnose(this.host, end);
    if (error.code === 'login' && this.options.socket?.fallBack()) return;
    if (error.code === 'login') return this.ask(error, ...(LOGIN_TIMED_OUT.test(end.stderr) ? [PATIENT] : []));
    const wasDropped =
      DROPPED.test(end.stderr) &&
      !/refused$|timed out|open failed/m.test(error.detail + end.stderr.replaceAll('\r', ''));
    if (error.code !== 'link' || !wasDropped || !(await this.backoff.wait())) throw error;
  }

  async renew<T>(logIn: () => Promise<T>): Promise<T> {
    const { socket } = this.options;
    if (!socket?.isOpen()) return logIn();
    socket.moveOn();
    const result = await logIn();
    socket.share();
    return result;
  }

  close(): void {}

  private async resolve(): Promise<void> {
    if (this.resolved) return;
    const settings = await resolveSsh(this.host);
    // `no` would also let a changed key through.
    const isLax = ['false', 'no', 'off'].includes(setting(settings, 'stricthostkeychecking') ?? '');
    this.resolved = [
      ...(isLax ? ['StrictHostKeyChecking=accept-new'] : []),
      ...Object.entries(NEWER).flatMap(([key, value]) => (settings.has(key) ? [`${key}=${value}`] : [])),
    ];
  }

  private args(...first: string[]): string[] {
    const { socket, persist } = this.options;
    const timeout = this.host.connect_timeout_seconds;
    const options = [
      ...first,
      ...FIXED,
      ...(this.resolved ?? [
        'StrictHostKeyChecking=yes',
        'IgnoreUnknown=*',
        ...Object.entries(NEWER).map((pair) => pair.join('=')),
      ]),
      `ConnectTimeout=${Math.ceil(timeout)}`,
      `ServerAliveInterval=${Math.ceil(timeout / 2)}`,
      `ControlPath=${socket?.path ?? 'none'}`,
      `ControlMaster=${persist && socket ? 'auto' : 'no'}`,
      'ControlPersist=600',
    ];
    return [...options.flatMap((option) => ['-o', option]), ...destinationArgs(this.host)];
  }

  /** `stop`, unlike `exit`, spares the other runs if the connection is only slow. */
  private async dropSocket(): Promise<void> {
    await new Promise((resolve) => execFile('ssh', ['-O', 'stop', ...this.args()], { timeout: 1000 }, resolve));
    if (this.options.socket) rmSync(this.options.socket.path, { force: true });
  }

  /** Throws the error, unless the user can be asked to mend it. */
  private ask(error: HostError, ...options: string[]): Promise<void> {
    const { prompter, socket } = this.options;
    if (error.code !== 'login' || !prompter || !socket || this.prompted) throw error;
    this.prompted = true;
    return prompter(() => this.logIn(error, options));
  }

  /** Opens the shared connection with the terminal at hand, so the prompts come once. */
  private logIn(refusal: HostError, options: string[]): Promise<void> {
    return new Promise((resolve, reject) => {
      // The connection outlives us, and in a worktree's folder it would pass for work in there.
      spawn('ssh', [...this.args('ControlMaster=auto', ...options), 'true'], {
        cwd: '/',
        stdio: ['ignore', 'ignore', 'inherit'],
      })
        .on('error', reject)
        .on('exit', (status) => (status === 0 ? resolve() : reject(refusal)));
    });
  }
}
