import type { HostConfig } from '../config/host.js';
import type { Channel, Connector, Transport } from './transport.js';

interface Spare {
  host: HostConfig;
  transport: Transport;
  channel: Promise<Channel | undefined>;
  /** It may wait for long, so its failure says nothing of the host as it is by then. */
  mayAge: boolean;
}

/** Opens the next visit's first channel ahead of time, which spares that visit two round trips and a login shell. */
export class Standby {
  private spare: Spare | undefined;

  constructor(
    private readonly inner: Connector,
    private readonly command: string,
  ) {}

  readonly connect: Connector = (host) => {
    let spare = this.spare?.host === host ? this.spare : undefined;
    if (spare) this.spare = undefined;
    const transport = spare?.transport ?? this.inner(host);
    let isAged = false;
    return {
      open: async (command) => {
        const taken = command === this.command ? spare : undefined;
        if (taken) spare = undefined;
        const channel = await taken?.channel;
        isAged = Boolean(channel && taken?.mayAge);
        return channel ? Object.assign(channel, { isAged }) : transport.open(command);
      },
      tunnel: transport.tunnel?.bind(transport),
      recover: async (end) => (isAged && end !== 'silent' ? undefined : transport.recover(end)),
      close: () => (spare ? discard(spare) : transport.close()),
    };
  };

  /** For a visit that is about to begin. */
  headStart(host: HostConfig | undefined): void {
    this.open(host, false)?.channel.catch(() => {});
  }

  /** For a visit that may come at any time. */
  prepare(host: HostConfig | undefined): void {
    const spare = this.open(host, true);
    if (!spare) return;
    spare.channel = spare.channel.catch(() => undefined);
    void spare.channel.then((open) => open?.ended.then(() => this.spare === spare && this.close()));
  }

  close(): void {
    if (this.spare) discard(this.spare);
    this.spare = undefined;
  }

  private open(host: HostConfig | undefined, mayAge: boolean): Spare | undefined {
    this.close();
    if (!host) return undefined;
    const transport = this.inner(host);
    this.spare = { host, transport, channel: transport.open(this.command), mayAge };
    return this.spare;
  }
}

function discard({ channel, transport }: Spare): void {
  channel.then(
    (open) => open?.destroy(),
    () => {},
  );
  transport.close();
}
