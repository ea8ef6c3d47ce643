import type { Cell, Upload } from '../file.ts';
import { writeFile } from './write.ts';

export default function write({ name, content }: { name: string; content: string | Cell[][] }): Promise<Upload> {
  return writeFile(name, content);
}
