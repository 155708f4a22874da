// Follows the table t with node-postgres, and prints each change. The argument is a database's URL.
const { Client } = require("pg");
const Cursor = require("pg-cursor");

async function main() {
  const [reader, writer] = [new Client(process.argv[2]), new Client(process.argv[2])];
  await Promise.all([reader.connect(), writer.connect()]);
  const changes = reader.query(new Cursor("SUBSCRIBE (SELECT a FROM t WHERE a > $1)", [0]));
  const printNext = async () => (await changes.read(10)).forEach((row) => console.log(row._op, row.a));
  await printNext();

  const { rows } = await writer.query("SELECT column_name FROM information_schema.columns WHERE table_name = $1", ["t"]);
  await writer.query("BEGIN");
  await writer.query({ name: "add", text: `INSERT INTO t (${rows[0].column_name}) SELECT unnest($1::int[])`, values: [[2]] });
  await writer.query("COMMIT");
  await printNext();
  await writer.query("SELECT 1; DELETE FROM t WHERE a = 1");
  await printNext();
  await changes.close();
  await Promise.all([reader.end(), writer.end()]);
}

main();
