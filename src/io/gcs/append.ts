import { randomBytes } from 'node:crypto';
import { fileError, hasCode, ignoring } from '../failures.js';
import type { GcsClient, StoredObject } from './client.js';
import type { ObjectName } from './names.js';

/** The metadata key under which an object lists the ids of its latest appends. */
const LEDGER = 'tracegraph-appends';
const LEDGER_LENGTH = 100;

const ledgerOf = (object: StoredObject | undefined): string[] => object?.metadata?.[LEDGER]?.split(' ') ?? [];

/** Uploads the new bytes as a temporary object, and composes it onto the end of the target. */
export async function append(client: GcsClient, target: ObjectName, bytes: Uint8Array): Promise<void> {
  const id = randomBytes(9).toString('hex');
  const temporary = { ...target, name: target.name.replace(/[^/]*$/, `.${id}.tmp`) };
  try {
    await client.upload(temporary, bytes);
    await composeOnce(client, target, temporary, id);
  } finally {
    // To throw here would tell the caller to repeat an append that has happened.
    await client
      .delete(temporary)
      .catch(ignoring('NOT_FOUND'))
      .catch(({ reason }) => process.emitWarning(`${reason}; ${temporary.name} may be left`, 'TracegraphWarning'));
  }
}

/**
 * A compose is guarded by the generation that it extends, so a race loses nothing. When its answer is lost, the ledger
 * says whether it happened, even if others have appended since, so a retry doubles nothing.
 */
async function composeOnce(client: GcsClient, target: ObjectName, temporary: ObjectName, id: string): Promise<void> {
  const { uri, name } = target;
  /** What the last compose with no answer meant to extend. */
  let unanswered: { readonly base: StoredObject | undefined } | undefined;

  await client.requests.retrying(uri, async () => {
    const base = await client.metadata(target);
    if (base?.contentEncoding === 'gzip')
      throw fileError('FAILED_PRECONDITION', uri, 'is stored compressed, so it cannot be extended');
    const ledger = ledgerOf(base);
    if (ledger.includes(id)) return;
    if (unanswered && !wouldShow(unanswered.base, base)) {
      throw fileError('ABORTED', uri, 'was rewritten during an append, which may or may not have happened');
    }
    const metadata = { ...base?.metadata, [LEDGER]: [...ledger, id].slice(-LEDGER_LENGTH).join(' ') };
    const body = {
      sourceObjects: [...(base ? [{ name, generation: base.generation }] : []), { name: temporary.name }],
      destination: { contentType: base?.contentType, metadata },
    };
    await client.compose(target, body, base?.generation ?? '0').catch((cause) => {
      if (hasCode(cause, 'FAILED_PRECONDITION', 'NOT_FOUND')) {
        throw fileError('UNAVAILABLE', uri, 'another writer changed it first', { cause });
      }
      unanswered = { base };
      throw cause;
    });
  });
}

/** Whether an append onto `base` would still be in the ledger of `live`. */
function wouldShow(base: StoredObject | undefined, live: StoredObject | undefined): boolean {
  if (base?.generation === live?.generation) return true;
  const [last, ledger] = [ledgerOf(base).at(-1), ledgerOf(live)];
  return last ? ledger.includes(last) : ledger.length > 0 && ledger.length < LEDGER_LENGTH;
}
