import { Argument, type Command } from 'commander';
import type { HostConfig } from '../../config/host.js';
import { loadRemoteConfig } from '../../config/load.js';
import { print } from '../../ui/terminal.js';
import { addCommand, exitsWith } from '../declare.js';
import { projectTasks } from './task.js';

export function declare(parent: Command): void {
  addCommand(parent, 'completion', "print a shell's completion script")
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .addHelpText(
      'after',
      '\nExamples:\n  source <(mirror completion bash)    # or zsh, after compinit\n  mirror completion fish | source',
    )
    .action(exitsWith(printScript));
}

// Each shell hands the words before the cursor to `mirror complete`, and falls back to file names.
const SCRIPTS: Record<string, string> = {
  bash: `_mirror() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    [[ $word == "\${COMP_WORDS[COMP_CWORD]}"* ]] && COMPREPLY+=("$word")
  done < <("\${COMP_WORDS[0]}" complete "\${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)
}
complete -o default -F _mirror mirror remote-mirror`,
  zsh: `#compdef mirror remote-mirror
_mirror() {
  local -a found
  found=(\${(f)"$($words[1] complete "\${(@)words[2,CURRENT-1]}" 2>/dev/null)"})
  compadd -a found || _files
}
compdef _mirror mirror remote-mirror`,
  fish: `function __mirror_complete
  set -l words (commandline -opc)
  $words[1] complete $words[2..-1] 2>/dev/null
end
complete -c mirror -a '(__mirror_complete)'
complete -c remote-mirror -w mirror`,
};

function printScript(shell: string): number {
  print([SCRIPTS[shell] ?? '']);
  return 0;
}

function hostsOf(words: readonly string[]): HostConfig[] {
  try {
    return loadRemoteConfig(words.includes('--config') ? words[words.indexOf('--config') + 1] : undefined).hosts;
  } catch {
    return [];
  }
}

/** Until one has been chosen. */
function taskNames(words: readonly string[]): string[] {
  try {
    const names = [...projectTasks().keys()];
    return words.slice(words.indexOf('task') + 1).some((word) => names.includes(word)) ? [] : names;
  } catch {
    return [];
  }
}

/** What may follow these words. */
export function candidates(program: Command, words: readonly string[]): string[] {
  const last = words.at(-1);
  if (words.includes('--')) return [];
  if (last === '--host') return hostsOf(words).map(({ name }) => name);
  if (last === '--tag') return [...new Set(hostsOf(words).flatMap(({ tags }) => tags))];
  const command = words.reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
    program,
  );
  if (command.options.some((option) => option.long === last && option.required)) return [];
  const help = command.createHelp();
  return [
    ...(command.name() === 'task' ? taskNames(words) : []),
    ...help.visibleCommands(command).map((child) => child.name()),
    ...command.registeredArguments.flatMap((argument) => argument.argChoices ?? []),
    ...help.visibleOptions(command).flatMap((option) => option.long ?? []),
  ];
}
