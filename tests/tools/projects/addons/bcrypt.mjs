import bcrypt from 'bcrypt';

// More jobs than the pool has threads, so that some wait.
console.log(await Promise.all(Array.from({ length: 12 }, async (_, user) => {
  const hash = await bcrypt.hash(`password ${user}`, '$2b$06$abcdefghijklmnopqrstuu');
  return [hash, await bcrypt.compare('password 3', hash)];
})));
