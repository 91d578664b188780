import { type Plugin, type UseOptions, use } from 'tracegraph';
import { onTestFinished, vi } from 'vitest';

/** Installs a plugin until the test ends. */
export function install(fields: Partial<Plugin>, options?: UseOptions): () => void {
  const remove = use({ name: 'mine', apiVersion: 1, ...fields }, options);
  onTestFinished(remove);
  return remove;
}

/** The warnings that are raised from now until the test ends. */
export function collectWarnings(): string[] {
  const warnings: string[] = [];
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((message) => void warnings.push(String(message)));
  onTestFinished(() => spy.mockRestore());
  return warnings;
}
