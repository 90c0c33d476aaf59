import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Bytes, splitNul } from '../../system/bytes.js';
import { makeFolder, writeAtomically } from '../../system/files.js';
import { git } from '../../system/git.js';
import { type Entries, factsAt } from './tree.js';

// A git index of our own, by which git tells which files lstat no longer describes as it did. It lies in a git folder
// that has nothing else, so no setting, filter or file monitor of the user's has a say.

const HEADER_BYTES = 12;
const NAME_AT = 62;
const LONGEST_NAME = 0xfff;
/** git takes an entry with no size for changed, unless it has this id. */
const EMPTY_BLOB = Buffer.from('e69de29bb2d1d6434b8b29ae775ad8c2e48c5391', 'hex');
const SETTINGS = ['trustCtime=true', 'checkStat=default', 'fileMode=true', 'preloadIndex=true', 'fsmonitor='];

function entryBytes(path: Bytes): number {
  return (NAME_AT + path.length + 8) & ~7;
}

/** The files are in the order of their bytes. One that is not `isVouched` gets an entry that nothing matches. */
export function writeIndex(folder: string, root: string, files: Entries, isVouched: (at: number) => boolean): void {
  // A file with another owner only counts as changed.
  const { uid, gid } = statSync(root);
  const index = Buffer.alloc(files.paths.reduce((sum, path) => sum + entryBytes(path), HEADER_BYTES));
  index.write('DIRC');
  index.writeUInt32BE(2, 4);
  index.writeUInt32BE(files.paths.length, 8);
  const now = Date.now();
  let start = HEADER_BYTES;
  files.paths.forEach((path, at) => {
    const { mode, size, ino, mtimeMs, ctimeMs } = factsAt(files, at);
    // git would read the whole of a file whose mtime is later than the index's.
    const times = isVouched(at) && mtimeMs < now ? [ctimeMs / 1000, 0, mtimeMs / 1000, 0] : [1, 0, 1, 0];
    [...times, 0, ino, mode & 0o100 ? 0o100755 : 0o100644, uid, gid, size].forEach(
      (value, field) => void index.writeUInt32BE(value >>> 0, start + field * 4),
    );
    EMPTY_BLOB.copy(index, start + 40);
    index.writeUInt16BE(Math.min(path.length, LONGEST_NAME), start + 60);
    index.write(path, start + NAME_AT, 'latin1');
    start += entryBytes(path);
  });
  for (const name of ['objects', 'refs']) makeFolder(join(folder, name));
  writeAtomically(join(folder, 'HEAD'), 'ref: refs/heads/none\n');
  writeAtomically(join(folder, 'index'), Buffer.concat([index, createHash('sha1').update(index).digest()]));
}

/** The entries whose file is gone, or differs in kind, size, inode, owner, or the whole second of its mtime or ctime. */
export async function changedInIndex(folder: string, root: string): Promise<Bytes[]> {
  if (!existsSync(join(folder, 'index'))) return [];
  const args = [`--git-dir=${folder}`, '--work-tree=.', ...SETTINGS.flatMap((setting) => ['-c', `core.${setting}`])];
  const env = { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
  // git passes over a file that it cannot look at, with a message and status 0.
  return splitNul(
    await git(root, [...args, 'diff-files', '--name-only', '-z'], { env, mustBeQuiet: true, isRoutine: true }),
  );
}
