import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Bytes } from '../../system/bytes.js';
import { writeAtomically } from '../../system/files.js';
import { bytesOf, type Entries, joinPaths, STRIDE } from './tree.js';

const FORMAT = 1;

function sumOf(header: object, ...body: Buffer[]): string {
  const hash = createHash('sha1').update(JSON.stringify(header));
  for (const part of body) hash.update(part);
  return hash.digest('hex');
}

/** A line of JSON, the signatures, then the paths. */
export function saveEntries<T extends Entries>(path: string, { paths, stats, ...rest }: T): void {
  const header = { format: FORMAT, count: paths.length, ...rest };
  const body = [bytesOf(stats), Buffer.from(joinPaths(paths), 'latin1'), Buffer.alloc(1)];
  const line = `${JSON.stringify({ ...header, sum: sumOf(header, ...body) })}\n`;
  writeAtomically(path, Buffer.concat([Buffer.from(line), ...body]));
}

/**
 * Nothing if the file is missing, damaged or of another format. One with no sum is taken as whole.
 * If its paths are the `likely` ones, it shares that list.
 */
export function loadEntries<T extends Entries>(path: string, likely: Bytes[] = []): T | undefined {
  try {
    const file = readFileSync(path);
    const body = file.subarray(file.indexOf(10) + 1);
    const { sum, ...header } = JSON.parse(file.toString('utf8', 0, file.length - body.length));
    const { format, count, ...rest } = header;
    if (format !== FORMAT || (sum !== undefined && sum !== sumOf(header, body))) return undefined;
    const stats = new Float64Array(count * STRIDE);
    const end = body.copy(bytesOf(stats), 0, 0, stats.byteLength);
    if (body.at(-1) !== 0) return undefined;
    const text = body.toString('latin1', end, body.length - 1);
    const paths = count === 0 ? [] : text === joinPaths(likely) ? likely : text.split('\0');
    return paths.length === count ? { ...rest, paths, stats } : undefined;
  } catch {
    return undefined;
  }
}
