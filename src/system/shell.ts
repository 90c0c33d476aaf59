/** One word for a POSIX shell. */
export function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

const COMMAND_SHOWN = 500;

export function showCommand(command: readonly string[]): string {
  return command
    .map((part) => (/^[\w@%+=:,./-]+$/.test(part) ? part : quote(part)))
    .join(' ')
    .slice(0, COMMAND_SHOWN);
}
