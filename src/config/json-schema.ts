import * as z from 'zod/mini';
import { inventorySchema } from './inventory-schema.js';
import { projectSchema } from './project-file.js';

/** The JSON schemas in config/, by file name. */
export function jsonSchemas(): Record<string, string> {
  const render = (schema: z.ZodMiniNullable<z.ZodMiniType>, title: string): string => {
    const body = z.toJSONSchema(schema.def.innerType, {
      io: 'input',
      target: 'draft-7',
      // Not every editor's regular expressions have Unicode classes.
      override: ({ jsonSchema }) => {
        if (jsonSchema.pattern) jsonSchema.pattern = jsonSchema.pattern.replaceAll('\\p{Cc}', '\\u0000-\\u001f');
      },
    });
    return `${JSON.stringify({ title, ...body, patternProperties: { '^x-': {} } }, null, 2)}\n`;
  };
  return {
    'hosts.schema.json': render(inventorySchema(), 'mirror inventory'),
    'mirror.schema.json': render(projectSchema(), 'mirror project file'),
  };
}
