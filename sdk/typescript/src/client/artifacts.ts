/** Client methods for artifacts: files that users upload, and files that runs make. */

import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';

import { PlatformError } from '../errors.js';
import { pathSegment } from './http.js';
import type { Artifact } from './results.js';
import { Runs } from './runs.js';

export interface UploadOptions {
  /** By default a `Blob`'s own type, or else `application/octet-stream`. */
  mediaType?: string;
  /** By default a `File`'s own name. */
  filename?: string;
  onBehalfOf?: string;
  ttlSeconds?: number;
  signal?: AbortSignal;
}

export class Artifacts extends Runs {
  /** Streams the content. For a file on disk, pass `await openAsBlob(path)` from `node:fs`. */
  uploadArtifact(
    content: Blob | Uint8Array | AsyncIterable<Uint8Array>,
    { mediaType, signal, ...params }: UploadOptions = {},
  ): Promise<Artifact> {
    const source = content instanceof Uint8Array ? new Blob([Buffer.from(content)]) : content;
    const blob = source instanceof Blob ? source : undefined;
    const filename = params.filename ?? (blob instanceof File ? blob.name : undefined);
    const type = mediaType ?? blob?.type ?? '';
    const headers = {
      'content-type': type || 'application/octet-stream',
      // With the length, the server refuses a file past its limit before it is sent.
      ...(blob && { 'content-length': String(blob.size) }),
    };
    const blocks = source instanceof Blob ? source.stream() : source;
    return this.upload('/api/artifacts', blocks, {
      params: { ...params, filename },
      headers,
      signal,
    });
  }

  async getArtifact(artifactId: string): Promise<Artifact> {
    return this.get(pathOf(artifactId));
  }

  /** With `runId`, lists what that run and its descendants made. */
  listArtifacts(
    filters: {
      runId?: string;
      purpose?: Artifact['purpose'];
      onBehalfOf?: string;
      limit?: number;
    } = {},
  ): Promise<Artifact[]> {
    return this.list('/api/artifacts', filters);
  }

  async deleteArtifact(artifactId: string): Promise<void> {
    await this.delete(pathOf(artifactId));
  }

  /** Yields the content in blocks, and throws at the end if it is not what was stored. */
  async *streamArtifact(
    artifactId: string,
    options: { signal?: AbortSignal } = {},
  ): AsyncGenerator<Uint8Array> {
    const { sha256 } = await this.get<Artifact>(pathOf(artifactId), options);
    const digest = createHash('sha256');
    for await (const block of this.download(`${pathOf(artifactId)}/content`, options)) {
      digest.update(block);
      yield block;
    }
    if (digest.digest('hex') !== sha256) {
      const detail = `The artifact ${artifactId} did not arrive as it was stored. Download it again.`;
      throw new PlatformError(detail, 'damaged_download');
    }
  }

  /** Writes the content to the file `path`, which is replaced only once all of it has arrived. */
  async downloadArtifact(
    artifactId: string,
    path: string,
    options: { signal?: AbortSignal } = {},
  ): Promise<void> {
    const partial = join(dirname(path), `.${randomUUID()}.part`);
    try {
      await pipeline(this.streamArtifact(artifactId, options), createWriteStream(partial));
      await rename(partial, path);
    } finally {
      await rm(partial, { force: true });
    }
  }
}

/** Returns the part with which a message names the artifact. */
export function artifactPart({ id, mediaType }: Artifact): { type: string; artifactId: string } {
  return { type: /^(image|audio|video)\//.exec(mediaType)?.[1] ?? 'document', artifactId: id };
}

function pathOf(artifactId: string): string {
  return `/api/artifacts/${pathSegment(artifactId)}`;
}
