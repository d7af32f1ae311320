import { rm, writeFile } from 'node:fs/promises';
import { ClassicLevel } from 'classic-level';

const db = new ClassicLevel('orders');
for (let batch = 0; batch < 20; batch++) {
  await Promise.all(Array.from({ length: 50 }, (_, order) => db.put(`${batch}/${order}`, `total ${batch * order}`)));
  await writeFile('orders.json', JSON.stringify(await db.iterator().all()));
}
await db.close();
// LevelDB's own files hold times, and the writes in whichever order the pool ran them.
await rm('orders', { recursive: true });
