import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { type InventoryOptions, inventory } from '../../inventory/inventory.ts';
import { loadSite } from '../../site/load/load.ts';
import { print } from '../output/terminal.ts';

export async function inventoryCommand(
  files: string[],
  options: InventoryOptions & { json?: boolean },
): Promise<ExitCode> {
  print(
    inventory(
      await loadSite(files, process.env, 'none'),
      options.json ? { ...options, format: 'json' } : options,
    ).trimEnd(),
  );
  return EXIT.done;
}
