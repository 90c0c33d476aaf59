import type { HostConfig } from '../config/host.js';
import { HostError, type HostErrorCode } from '../system/errors.js';
import { randomId } from '../system/ids.js';
import { type Channel, type ChannelEnd, lastLine, type Transport } from '../transport/transport.js';
import { type Frame, FrameParser, fieldsOf, Reply } from './frames.js';
import { Opening } from './opening.js';
import { assign, call, type Script, sh, type Word } from './script.js';
import { loadRequest, withNeeds } from './scripts.js';

const SHORT_LINE = /^[ -~]{0,512}$/;
/** A login takes longer than a connection, and ssh's own time-out has the better message. */
const LOGIN_ALLOWANCE_MS = 5000;

/** Takes a frame as it arrives; the host is not read on until it has settled. Returns true to keep it from the reply. */
export type FrameHandler = (frame: Frame) => boolean | Promise<boolean>;

function countLines(text: string): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** Goes before a request, which runs only if this succeeds. */
export interface Condition {
  modules: readonly string[];
  script: Script;
  /** Reads the condition's part of the reply, and throws if it failed. */
  check(): Promise<void>;
}

/** A shell on a host that runs one request at a time, and loads the modules of remote/ as they are needed. */
export class Session {
  private channel: Channel | undefined;
  private parser = new FrameParser('');
  private readonly loaded = new Set<string>();
  private wake = (): void => {};
  private isDestroyed = false;
  private unanswered = 0;
  /** Resolves once the shell is known to be listening. */
  private listening: Promise<void> = Promise.resolve();
  private onListening = (): void => {};
  /** The reply to a `prepare`. */
  private preparing: Promise<unknown> | undefined;
  private condition: Condition | undefined;
  /** The run that it acts for, and whether the host has been told. */
  private run: { values: Script; isTold: boolean } | undefined;
  private heartbeat: NodeJS.Timeout | undefined;
  /** Set from `startOver` until the host is heard again: the link may have died unnoticed while the session was idle. */
  private unconfirmed: { first?: Omit<Condition, 'check'> } | undefined;

  constructor(
    readonly host: HostConfig,
    readonly transport: Transport,
    private readonly parameters: Script,
    /** The host may ask for a new backstop in any reply that marks its root. */
    private readonly onOlderBackstop?: (session: Session) => Promise<void>,
  ) {}

  /** Another shell on the same host, told the same things. */
  sibling(): Session {
    const sibling = new Session(this.host, this.transport, this.parameters);
    sibling.run = this.run && { ...this.run, isTold: false };
    return sibling;
  }

  /** The values go with the next request. */
  actFor(values: Record<string, Word>): void {
    this.run = { values: assign(values), isTold: false };
  }

  /** Has the host let go of all that the run holds, and forget it. False if the session cannot serve another. */
  startOver(): boolean {
    if (this.unanswered > 0 || this.isDestroyed || !this.channel?.stdout.readable) return false;
    clearInterval(this.heartbeat);
    [this.run, this.condition, this.heartbeat] = [undefined, undefined, undefined];
    // Most sessions are closed next, and their host need not load every script again for that.
    const { stdin } = this.channel;
    stdin.cork();
    stdin.write('start_over\n');
    setImmediate(() => stdin.uncork());
    this.unconfirmed = {};
    return true;
  }

  /**
   * Sends a request whose reply can wait until the next has been sent, so that the host works while the caller is busy.
   * If it fails, so does the next request. A new shell looks for its modules among the records of a mirror.
   */
  prepare({ modules, script }: Omit<Condition, 'check'>, metaFolder: string): Promise<Reply> {
    const opened = new Promise<void>((resolve) => {
      this.onListening = resolve;
    });
    const preparing = this.write(modules, script, metaFolder).then(() => this.read('end'));
    this.preparing = preparing;
    this.listening = Promise.race([opened, preparing.then(() => {})]);
    this.listening.catch(() => {});
    return preparing;
  }

  /** After this, a request that meets a lost link may have run. Before it, none has been sent. */
  ready(): Promise<void> {
    return this.listening;
  }

  setCondition(condition: Condition): void {
    this.condition = condition;
  }

  async call(modules: readonly string[], script: Script, onFrame?: FrameHandler): Promise<Reply> {
    await this.request(modules, script);
    return this.read('end', onFrame);
  }

  /** Sends a request whose reply is then taken in parts, with `read`. */
  async request(modules: readonly string[], script: Script): Promise<void> {
    const { condition, preparing } = this;
    [this.condition, this.preparing] = [undefined, undefined];
    if (preparing) await this.ready();
    if (condition) await this.write([...condition.modules, ...modules], sh`${condition.script} && {\n${script}\n}`);
    else await this.write(modules, script);
    await preparing;
    await condition?.check();
  }

  /** A request goes in one brace group, so it runs whole or not at all. */
  private async write(modules: readonly string[], script: Script, metaFolder?: string): Promise<void> {
    this.unanswered++;
    if (!this.channel) return this.connect(modules, script, metaFolder);
    if (this.unconfirmed) this.unconfirmed.first ??= { modules, script };
    const missing = this.takeMissing(modules);
    const request = missing.length > 0 ? sh`${loadRequest(missing)}\n${this.withRun(script)}` : this.withRun(script);
    const group = sh`{\n${request}\n}\n`;
    this.channel.stdin.write(
      SHORT_LINE.test(request) ? `${request}\n` : `batch ${countLines(group)}\n${group}`,
      'latin1',
    );
  }

  /** Reads on, up to a frame of one kind. The part is not `ok` if the request failed, or ended before that frame. */
  async read(until: string, onFrame?: FrameHandler): Promise<Reply> {
    const frames: Frame[] = [];
    for (;;) {
      const frame = await this.receive();
      if (frame.kind !== 'end') {
        if (!(await onFrame?.(frame))) frames.push(frame);
        if (frame.kind === until) return new Reply(true, frames);
        continue;
      }
      this.unanswered--;
      const reply = new Reply(until === 'end' && fieldsOf(frame)[0] === '0', frames);
      // Unlike a failure, a refusal leaves the session open.
      const refusal = reply.last('refusal');
      if (refusal) throw this.errorOf(refusal);
      return reply;
    }
  }

  /** Between requests, shows the host that this process is awake. */
  keepAlive(): void {
    const beat = (): void => void (this.unanswered > 0 || this.channel?.stdin.write('\n'));
    this.heartbeat ??= setInterval(beat, this.host.connect_timeout_seconds * 500).unref();
  }

  /** Runs a script that ends in `hand_over`, and gives its channel away. */
  async stream(modules: readonly string[], script: Script): Promise<Channel> {
    await this.request(modules, script);
    while ((await this.receive()).kind !== 'stream');
    const channel = this.channel as Channel;
    channel.stdout.removeListener('readable', this.onActivity);
    channel.stdout.unshift(this.parser.rest());
    return channel;
  }

  /** Bytes for a request that has asked for them. */
  feed(bytes: Buffer): void {
    this.channel?.stdin.write(bytes);
  }

  /** The shell sees the end of its input and cleans up. Nothing waits for that. */
  close(): void {
    this.isDestroyed = true;
    clearInterval(this.heartbeat);
    this.channel?.destroy();
    this.wake();
  }

  private readonly onActivity = (): void => this.wake();

  /** The script after the values of the run, unless the host has them. */
  private withRun(script: Script): Script {
    const { run } = this;
    if (run?.isTold !== false) return script;
    run.isTold = true;
    return sh`${call('define', { bytes: run.values })}\n${script}`;
  }

  /** Those of the modules and their needs that the host lacks. The caller has to send them. */
  private takeMissing(modules: readonly string[]): string[] {
    const missing = withNeeds(modules, this.loaded).filter((module) => module !== 'lib/protocol');
    for (const module of missing) this.loaded.add(module);
    return missing;
  }

  private async connect(modules: readonly string[], script: Script, metaFolder?: string): Promise<void> {
    const request = this.withRun(script);
    const opening = new Opening(metaFolder);
    for (;;) {
      // First, since a channel takes two round trips to open.
      const channel = await this.transport.open(opening.command(), opening.isTried);
      const nonce = randomId(32);
      this.channel = channel;
      this.parser = new FrameParser(nonce);
      channel.stdout.on('readable', this.onActivity).on('end', this.onActivity).on('close', this.onActivity);
      this.loaded.clear();
      const values = sh`${assign({ RB_NONCE: nonce })}\n${this.parameters}`;
      const hear = opening.begin(this.takeMissing(modules), values, request, (input) => {
        if (!this.isDestroyed) channel.stdin.write(input, 'latin1');
      });
      let state = hear(this.parser.rest());
      const failure = await this.awaitHello(channel, () => {
        if (state === 'unheard') state = hear(this.parser.rest());
        if (state === 'listening') this.onListening();
        return state === 'outdated';
      });
      if (failure === undefined) return;
      channel.destroy();
      // A second request may be on its way, or have run unheard.
      const mayHaveRun = state === 'listening' && (this.preparing !== undefined || this.unanswered > 1);
      if (this.isDestroyed || mayHaveRun) throw this.lost('');
      if (state !== 'outdated') await this.transport.recover(failure);
    }
  }

  /** `givesUp` is asked whenever all that the shell has said so far is read. */
  private async awaitHello(channel: Channel, givesUp: () => boolean): Promise<ChannelEnd | 'silent' | undefined> {
    let isSilent = false;
    const timeout = this.host.connect_timeout_seconds * 1000;
    const timer = setTimeout(() => {
      isSilent = true;
      this.wake();
    }, timeout + Math.min(timeout, LOGIN_ALLOWANCE_MS));
    const frame = await this.nextFrame(channel, () => givesUp() || isSilent);
    clearTimeout(timer);
    if (!frame) return givesUp() || isSilent || this.isDestroyed ? 'silent' : channel.ended;
    this.onListening();
    return undefined;
  }

  private async nextFrame(channel: Channel, isOver: () => boolean): Promise<Frame | undefined> {
    for (;;) {
      const frame = this.parser.next();
      if (frame) return frame;
      const chunk = this.isDestroyed ? null : (channel.stdout.read() as Buffer | null);
      if (chunk) this.parser.push(chunk);
      else if (!channel.stdout.readable || this.isDestroyed || isOver()) return undefined;
      else {
        await new Promise<void>((resolve) => {
          this.wake = resolve;
        });
      }
    }
  }

  private async receive(): Promise<Frame> {
    const channel = this.channel as Channel;
    const frame = await this.nextFrame(channel, () => false);
    const { first } = this.unconfirmed ?? {};
    this.unconfirmed = undefined;
    if (!frame && first && !this.isDestroyed) {
      // A run's first request starts nothing, so it can be sent again.
      channel.destroy();
      if (this.run) this.run.isTold = false;
      await this.connect(first.modules, first.script);
      return this.receive();
    }
    if (!frame) throw this.lost(this.isDestroyed ? '' : lastLine((await channel.ended).stderr));
    if (frame.kind === 'older-backstop') await this.onOlderBackstop?.(this);
    if (frame.kind !== 'fail') return frame;
    this.close();
    throw this.errorOf(fieldsOf(frame));
  }

  private errorOf([code, message = '']: string[]): HostError {
    return new HostError(this.host.name, code as HostErrorCode, message);
  }

  private lost(cause: string): HostError {
    return new HostError(this.host.name, 'link', `the connection was lost or timed out${cause && ` (${cause})`}`);
  }
}
