import { unlinkSync } from 'node:fs';
import { type Bytes, localPath, parentOf, toBytes } from '../../system/bytes.js';
import { lookAt, pathsIn } from '../tree/look.js';
import type { LandingWishes } from './pull.js';
import { loadPulled, type Pulled, pulledInTurn } from './pulled.js';

/**
 * Where the files of one sharded run land. A path goes to the first shard that brings it, and a different version from
 * another shard lands beside that as PATH.shard-N.
 */
export class ShardLanding {
  private readonly landed = new Set<Bytes>();
  private readonly folders = new Map<Bytes, Bytes[]>();
  private readonly earlier: Pulled;

  /** `turn` is the sharded run's own. Those of its shards are later. */
  constructor(
    stateDir: string,
    private readonly root: string,
    private readonly turn = 0,
  ) {
    this.earlier = loadPulled(stateDir, root);
  }

  /** For what shards of this run pulled in another process. */
  noteLanded(paths: readonly string[]): void {
    for (const path of paths) this.landed.add(toBytes(path));
  }

  wishesOf(shard: number): LandingWishes {
    return {
      // A mirror also has what other shards wrote in earlier runs, which would stand in the way of today's.
      isFreshOnly: true,
      suffix: `shard-${shard}`,
      whyKeep: (path) => (this.landed.has(path) ? 'came from another shard' : undefined),
      onLanded: (path) => {
        if (!this.landed.has(path)) this.dropEarlierVersions(path);
        this.landed.add(path);
      },
    };
  }

  /** An earlier run's failure must not stand among this run's reports. One that was edited since is the user's. */
  private dropEarlierVersions(path: Bytes): void {
    const folder = parentOf(path);
    const versions = this.folders.get(folder) ?? pathsIn(this.root, folder).filter((each) => /\.shard-\d+$/.test(each));
    this.folders.set(folder, versions);
    for (const version of versions) {
      const stats = version.replace(/\.shard-\d+$/, '') === path ? lookAt(this.root, version) : undefined;
      const turn = stats && pulledInTurn(this.earlier, version, stats);
      if (turn !== undefined && turn < this.turn) unlinkSync(localPath(this.root, version));
    }
  }
}
