import { isAscii } from '../system/bytes.js';
import { shortHash } from '../system/ids.js';
import { type Script, sh, word } from './script.js';
import { joinModules, loadRequest, sourceOf } from './scripts.js';

// How a new shell on a host gets its code and its first request.
//
// sshd takes no input until it has started the command, so the shell idles for a round trip. It can spend that time on
// an opening: a copy of a run's code that is kept among its mirror's records, and that ends by listing the mirror.

/** Heard a round trip before any reply. An opening adds its version. */
const OPEN = /rb-open(?: (\w+))?\n/;
const READ_AND_RUN = 'IFS= read -r l && eval "$l"';
/** The first line of an opening is a comment with the checksum of the rest. */
const RUN_OPENING = '{ [ -O "$1" ] && read -r l && [ "$l" = "#$(cksum)" ]; } 2>/dev/null <"$1" && . "$1"';
const PLAIN_PATH = /^\/[\w./+@-]+$/;
/** In some locales a byte of a file name could swallow the quote that follows it. */
const SET_LOCALE = sh`RB_LOCALE=\${RB_LOCALE-\${LC_ALL-unset}}; export LC_ALL=C`;

function loadProtocol(): Script {
  return sh`RB_LASTING=${word({ bytes: joinModules(['lib/protocol']) })}\neval "$RB_LASTING"`;
}

/** For a shell that found no opening: sends one and runs it, and leaves its text for `keep_opening`. */
function giveOpening(modules: readonly string[], version: string): Script {
  const text = sh`echo rb-open ${word(version)}\n${SET_LOCALE}\n${loadProtocol()}\n${loadRequest(modules)}\nlook_ahead "$1"`;
  return sh`RB_OPENING=${word({ bytes: text })}\neval "$RB_OPENING"`;
}

/** The line that reads and runs the first request. Unlike head, dd takes no byte of a request that follows it. */
function readerOf(request: Script): string {
  const { length } = request;
  // Some builds of BusyBox count the characters of UTF-8 in every locale.
  const got = isAscii(request) ? `\${#r}` : '$(printf %s "$r" | wc -c)';
  const piece = `p=$(dd bs=$((${length} - ${got})) count=1 2>/dev/null; echo .); [ "$p" != . ] || exit; r=$r\${p%.}`;
  return `${SET_LOCALE}; r=; while [ ${got} -lt ${length} ]; do ${piece}; done; eval "$r"\n`;
}

/** `outdated`: the shell has run an opening of another version, and is of no use. */
type ShellState = 'unheard' | 'listening' | 'outdated';

/** The tries at starting one session's shell. */
export class Opening {
  private readonly file: string | undefined;
  private isOutdated = false;

  /** With no folder, or one that some login shell would need quoted, the code is simply sent. */
  constructor(metaFolder = '') {
    this.file = PLAIN_PATH.test(metaFolder) ? `${metaFolder}/opening` : undefined;
  }

  /** Whether the next `command` looks for an opening. */
  get isTried(): boolean {
    return this.file !== undefined && !this.isOutdated;
  }

  /** All that the login shell sees. It means the same to sh, fish and tcsh. */
  command(): string {
    const listen = `${this.isTried ? `${RUN_OPENING} || ` : ''}echo rb-open && ${READ_AND_RUN}`;
    if (!this.file) return `exec sh -c '${listen}'`;
    // The path has the project's name. As an argument of this shell, a build's `pkill -f NAME` would match it.
    return `exec env RB_FILE=${this.file} sh -c 'set -- "$RB_FILE"; unset RB_FILE; ${listen}'`;
  }

  /**
   * Sends the first request, with the code unless the shell has found that. `values` are those of the session.
   * Only the shell's first line tells what it found, so call the returned function with all its output so far, for as long
   * as that gives `unheard`.
   */
  begin(
    modules: readonly string[],
    values: Script,
    request: Script,
    write: (input: string) => void,
  ): (output: Buffer) => ShellState {
    const greet = sh`load ${word({ bytes: values })}\ngreet`;
    const send = (start: Script): void => {
      const group = sh`{\n${start}\n${request}\nserve $?\n}\n`;
      write(readerOf(group) + group);
    };
    if (!this.file) {
      send(sh`${loadProtocol()}\n${greet}\n${loadRequest(modules)}`);
      return (output) => (OPEN.test(output.toString('latin1')) ? 'listening' : 'unheard');
    }
    const version = shortHash(SET_LOCALE, ...['lib/protocol', ...modules].map(sourceOf));
    return (output) => {
      const [line, found] = OPEN.exec(output.toString('latin1')) ?? [];
      if (line === undefined) return 'unheard';
      if (found !== undefined && found !== version) {
        this.isOutdated = true;
        return 'outdated';
      }
      send(found ? greet : sh`${giveOpening(modules, version)}\n${greet}`);
      return 'listening';
    };
  }
}
