import { connect } from 'node:net';
import type { HostConfig } from '../config/host.js';
import { errorCode, HostError } from '../system/errors.js';
import { childChannel } from './child.js';
import { type Channel, lastLine, type Transport } from './transport.js';

/** What a login would have. Other variables stay behind, as they do for a real host. */
const LOGIN_VARIABLE = /^(HOME|PATH|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|DBUS_SESSION_BUS_ADDRESS)$/;

async function tunnel(port: number, host: string): Promise<Channel> {
  const socket = connect({ host, port, allowHalfOpen: true, autoSelectFamily: true, noDelay: true });
  let failure = '';
  socket.on('error', (error) => {
    failure = errorCode(error) ?? error.message;
  });
  return {
    stdin: socket,
    stdout: socket,
    ended: new Promise((resolve) => socket.on('close', () => resolve({ status: failure ? 1 : 0, stderr: failure }))),
    destroy: () => socket.destroy(),
  };
}

export function localTransport(host: HostConfig): Transport {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => LOGIN_VARIABLE.test(name)));
  return {
    open: async (command) => childChannel('/bin/sh', ['-c', command], { env }),
    async recover(end) {
      throw new HostError(
        host.name,
        'link',
        `sh did not start: ${end === 'silent' ? 'no answer' : lastLine(end.stderr)}`,
      );
    },
    tunnel,
    close() {},
  };
}
