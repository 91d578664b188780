import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type FileSystem, use } from 'tracegraph';
import { onTestFinished } from 'vitest';

/** Serves on loopback until the test ends, and gives the origin. */
export async function listen(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Puts a filesystem in place of the built-in one until the test ends. */
export function mount(scheme: string, filesystem: FileSystem): void {
  onTestFinished(use({ name: scheme, apiVersion: 1, filesystems: { [scheme]: filesystem }, overrides: [scheme] }));
}

export const textOf = async (bytes: Promise<Uint8Array>) => new TextDecoder().decode(await bytes);
