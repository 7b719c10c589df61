/** Tests artifacts on a real platform, which tests/sdk/test_artifacts.py provides. */

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { createReadStream, openAsBlob } from 'node:fs';
import { readdir, readFile, rm, truncate, writeFile } from 'node:fs/promises';
import { test } from 'node:test';

import { ApiError, NotFoundError, PlatformClient } from '@agentic-platform/sdk';

const { AGENTIC_PLATFORM_URL: url = '', AGENTIC_TOKEN: token, FOLDER = '' } = process.env;
const client = new PlatformClient(url, { token });
process.chdir(FOLDER);

test("the manual's example", async () => {
  // It has to be inside the package to import it by name.
  const file = new URL(`.example-${process.pid}.ts`, import.meta.url);
  await writeFile(file, process.env.EXAMPLE ?? '');
  const example = (await import(file.href).finally(() => rm(file))) as {
    checkOrder: (client: PlatformClient) => Promise<void>;
  };
  await example.checkOrder(client);
});

test('a file comes back as it was sent', async () => {
  const data = randomBytes(3 * 2 ** 20 + 1);
  await writeFile('sent', data);
  const named = new File([data], 'Größe.png', { type: 'image/png' });
  for (const content of [data, createReadStream('sent'), named]) {
    const { id, filename } = await client.uploadArtifact(content);
    assert.equal(filename, content === named ? 'Größe.png' : null);
    await client.downloadArtifact(id, 'copy');
    await client.deleteArtifact(id);
    await assert.rejects(client.downloadArtifact(id, 'copy'), NotFoundError);
    assert.ok(data.equals(await readFile('copy')));
  }
  assert.ok(!(await readdir('.')).some((name) => name.endsWith('.part')));
});

test('a failed upload names its cause', async () => {
  await writeFile('huge', '');
  await truncate('huge', 2 ** 31);
  await assert.rejects(
    client.uploadArtifact(await openAsBlob('huge')),
    (error) => error instanceof ApiError && error.status === 413,
  );
  await assert.rejects(client.uploadArtifact(createReadStream('gone')), { code: 'ENOENT' });
});
