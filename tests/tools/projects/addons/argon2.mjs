import argon2 from 'argon2';

// Each job starts threads of its own from a thread of the pool.
const options = { salt: Buffer.from('sixteen byte salt'), memoryCost: 2048, parallelism: 2 };
console.log(await Promise.all(Array.from({ length: 8 }, async (_, user) => {
  const hash = await argon2.hash(`password ${user}`, options);
  return [hash, await argon2.verify(hash, 'password 3')];
})));
