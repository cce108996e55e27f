/** What is known of an attachment. */
export interface BlobOptions {
  name?: string;
  mediaType?: string;
}

export function base64(content: Uint8Array | string): string {
  return Buffer.from(content).toString("base64");
}

export function blobParams(content: Uint8Array | string, { name, mediaType }: BlobOptions = {}) {
  return { base64: base64(content), name, media_type: mediaType };
}
