import Database from 'libsql';

const db = new Database('orders.db');
db.exec('CREATE TABLE orders (id INTEGER PRIMARY KEY, city TEXT, total INTEGER)');
const insert = db.prepare('INSERT INTO orders (city, total) VALUES (?, ?)');
const insertMany = db.transaction(() => {
  for (let order = 0; order < 1000; order++) insert.run(`city ${order % 7}`, order);
});
for (let batch = 0; batch < 5; batch++) {
  insertMany();
  await new Promise(setImmediate);
}
console.log(db.prepare('SELECT city, sum(total) AS total FROM orders GROUP BY city').all());
db.close();
