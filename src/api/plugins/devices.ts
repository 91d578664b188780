import { freestandingDevices } from '../../tracing/devices.js';
import { checkNameIsFree, readDevice } from '../devices/custom.js';
import type { ExtensionPoint } from './extension.js';

export const addDevices: ExtensionPoint = (given, plugin) => {
  const added = plugin
    .expect<unknown[]>('devices', given, 'array')
    .map((each, i) => readDevice(plugin, `devices[${i}]`, each));
  return ({ devices }) => {
    const all = [...devices];
    for (const device of added) {
      checkNameIsFree(device, [...all, ...freestandingDevices]);
      all.push(device);
    }
    return { devices: all };
  };
};
