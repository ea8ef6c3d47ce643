/** Two pixels a side. */
export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAEUlEQVR4nGP4z8DA8B+MgBgAHfAD/dPQfSYAAAAASUVORK5CYII=',
  'base64',
);

/** One blank page. */
export const PDF = Buffer.from(`%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 10 10]>> endobj
trailer <</Root 1 0 R>>
%%EOF
`);

/** Stands in for the store where a test makes up its messages. A picture's or PDF's bytes are its id. */
export async function viewFiles(_messages: unknown, { withoutPdfs = false } = {}) {
  function partsOf({ id, name, media_type }) {
    const [label, bytes] = [{ type: 'text', text: `[file ${name}]` }, Buffer.from(id)];
    if (media_type === 'image/png') return [label, { type: 'picture', mediaType: media_type, bytes }];
    return media_type === 'application/pdf' && !withoutPdfs ? [label, { type: 'pdf', name, bytes }] : [label];
  }
  return { partsOf, leftOut: [] };
}
