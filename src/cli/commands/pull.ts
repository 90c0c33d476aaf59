import type { Command } from 'commander';
import { loadProject } from '../../config/load.js';
import { findRoot } from '../../config/root.js';
import { pullOutputs } from '../../run/pull.js';
import { globFromRoot } from '../../run/request.js';
import { UsageError } from '../../system/errors.js';
import { currentFolder } from '../../system/paths.js';
import { printable } from '../../system/text.js';
import { print, printJson } from '../../ui/terminal.js';
import { type CommonOptions, chosenHosts, createAccess, terminalPrompter } from '../context.js';
import { addHostCommand, exitsWith, JSON_OPTION } from '../declare.js';

export function declare(parent: Command): void {
  addHostCommand(parent, 'pull [glob...]', "fetch files from this tree's mirror after a run")
    .option(...JSON_OPTION)
    .addHelpText(
      'after',
      "\nExample:\n  mirror pull 'dist/**'\n\nA glob starts at the current folder. The default is the project's pull list.",
    )
    .action(exitsWith(pull));
}

async function pull(globs: string[], options: CommonOptions): Promise<number> {
  const root = findRoot(currentFolder());
  const wanted = globs.length > 0 ? globs.map((glob) => globFromRoot(currentFolder(), glob)) : loadProject(root).pull;
  if (wanted.length === 0) throw new UsageError("nothing to pull. Give a glob, such as: mirror pull 'dist/**'");
  const hosts = chosenHosts(options);
  const pulled = await pullOutputs(createAccess(options, 'run', terminalPrompter()), hosts, root, wanted);
  if (options.json) printJson({ pulled });
  else print(pulled.map(printable));
  return 0;
}
