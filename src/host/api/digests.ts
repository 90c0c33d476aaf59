import type { Bytes } from '../../system/bytes.js';
import type { Session } from '../session.js';
import { inOrder, invoke, relative, send } from './step.js';

const DIGESTS_PER_CALL = 400;

/** The SHA-256 of each of the mirror's files, where the host can tell. No path may have a newline. */
export async function fetchDigests(session: Session, paths: readonly Bytes[]): Promise<(string | undefined)[]> {
  const batches: Bytes[][] = [];
  for (let at = 0; at < paths.length; at += DIGESTS_PER_CALL) batches.push(paths.slice(at, at + DIGESTS_PER_CALL));
  const steps = batches.map((batch, at) =>
    invoke('mirror/digests', at % 2 === 0 ? 'begin_digests' : 'send_digests', ...batch.map(relative)),
  );
  if (batches.length % 2 === 1) steps.push(invoke('mirror/digests', 'send_digests'));
  const answers = (await send(session, inOrder(steps))).frames.filter(({ kind }) => kind === 'digests');
  return batches.flatMap((batch, at) => {
    const digests = answers[at]?.body.toString('latin1').match(/(?<=(?:^|\n)\\?)[0-9a-f]{64}/g);
    // A file that could not be read has no line, and the rest would be taken for their neighbours.
    return digests?.length === batch.length ? digests : batch.map(() => undefined);
  });
}
