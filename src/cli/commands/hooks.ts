import { resolve } from 'node:path';
import type { Command } from 'commander';
import { changeSettings, defaultSettingsPath } from '../../agent/settings.js';
import { printable } from '../../system/text.js';
import { print, say, write } from '../../ui/terminal.js';
import type { CommonOptions } from '../context.js';
import { addCommand, exitsWith } from '../declare.js';

interface HooksOptions extends CommonOptions {
  settings?: string;
  dryRun?: boolean;
}

export function declare(parent: Command): void {
  const group = addCommand(parent, 'hooks', "tie routing and clean-up to Claude Code's sessions");
  for (const [action, description] of [
    ['install', "add mirror's hooks to Claude Code's settings"],
    ['uninstall', "remove mirror's hooks from Claude Code's settings"],
  ] as const) {
    addCommand(group, action, description)
      .option('--settings <file>', 'the settings file (default: ~/.claude/settings.json)')
      .option('--dry-run', 'print the result, and change nothing')
      .action(exitsWith((options: HooksOptions) => hooks(action, options)));
  }
}

function hooks(action: 'install' | 'uninstall', options: HooksOptions): number {
  const config = options.config && resolve(options.config);
  const { path, events, text } = changeSettings(action, options.settings ?? defaultSettingsPath(), {
    config,
    dryRun: options.dryRun,
  });
  const lines = Object.entries(events).map(
    ([event, outcome]) => `${path}: ${event} ${options.dryRun && outcome !== 'unchanged' ? 'would be ' : ''}${outcome}`,
  );
  if (options.dryRun) {
    lines.forEach(say);
    write(process.stdout, text);
  } else print(lines.map(printable));
  return 0;
}
