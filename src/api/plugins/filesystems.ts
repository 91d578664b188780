import type { FileSystem } from '../../io/filesystem.js';
import { FileSystems } from '../../io/filesystems.js';
import { schemeOf } from '../../io/uri.js';
import type { ExtensionPoint } from './extension.js';

export const addFileSystems: ExtensionPoint = (given, plugin) => {
  const added = Object.entries(plugin.expect<object>('filesystems', given, 'object')).map(([scheme, source]) => {
    const field = `filesystems.${scheme}`;
    if (schemeOf(`${scheme}://`) !== scheme) throw plugin.fault(field, 'is not a URI scheme in lower case, such as s3');
    const filesystem = plugin.table<FileSystem>(field, source, {
      stat: 'function',
      read: 'function',
      list: 'function?',
      write: 'function?',
      append: 'function?',
      createDirectory: 'function?',
      deleteFile: 'function?',
      deleteDirectory: 'function?',
      rename: 'function?',
      renameDirectory: 'function?',
      copy: 'function?',
      flushCaches: 'function?',
    });
    return { field, scheme, filesystem, mayOverride: plugin.overrides.includes(scheme) };
  });
  return ({ filesystems: { byScheme } }) => {
    const table = new Map([...byScheme.keys()].map((scheme) => [scheme, byScheme.get(scheme) as FileSystem]));
    for (const { field, scheme, filesystem, mayOverride } of added) {
      if (table.has(scheme) && !mayOverride)
        throw plugin.taken(field, scheme, `to replace it, add overrides: ['${scheme}']`);
      table.set(scheme, filesystem);
    }
    return { filesystems: new FileSystems(table) };
  };
};
