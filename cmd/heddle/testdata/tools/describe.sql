\d
\dt
\dt shop.*
\di
\dv
\dm
\ds
\d orders
\d+ orders
\d shop."Lines"
\d open_orders
\d totals
\d tickets
\d orders_id_seq
\d orders_pkey
\df
\sf scaled
\sf clear(text)
\du (ann|clerks)
\dn shop
\dp tickets
\dT
\dD
\da
\dE
\dP
\des
\dew
\det
\dy
\dX
\ddp
\dRp
SELECT 'orders'::regclass, 'shop."Lines"'::regclass::oid::regclass, 'int8'::regtype, 'varchar(3)[]'::regtype::oid,
  'shop'::regnamespace, 'ann'::regrole, 'scaled(int, int)'::regprocedure, 0::regclass, 99999999::regclass,
  to_regclass('nothing'), to_regtype('hstore'), to_regclass('shop.by_note');
SELECT format_type(1700, 655366), format_type(1042, -1), format_type(1042, NULL), format_type(1015, 9), format_type(1184, 3),
  format_type(22, NULL), format_type(NULL, 1), pg_size_pretty(10239::int8), pg_size_pretty(10485248::int8), pg_size_pretty(-20000::int8);
SELECT indexrelid::regclass, indkey, indkey[0], array_upper(indkey, 1), indoption, 2 = ANY (indkey), pg_get_indexdef(indexrelid, 1, true)
FROM pg_index WHERE indrelid = 'shop."Lines"'::regclass ORDER BY 1;
SELECT conname, contype, conkey, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'shop'::regnamespace ORDER BY 1;
SELECT has_table_privilege('ann', 'orders', 'update'), has_table_privilege('ann', 'orders', 'delete, insert'),
  has_schema_privilege('ann', 'shop', 'usage'), pg_has_role('ann', 'clerks', 'member'), has_table_privilege(1, 'select'),
  obj_description('orders'::regclass, 'pg_class'), col_description('orders'::regclass, 3);
SELECT * FROM pg_tables WHERE schemaname IN ('public', 'shop') ORDER BY 2;
SELECT * FROM pg_indexes WHERE schemaname IN ('public', 'shop') ORDER BY 3;
SELECT * FROM pg_sequences ORDER BY 2;
SELECT * FROM pg_policies;
SELECT name, setting FROM pg_settings WHERE name = 'max_identifier_length';
SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables
WHERE table_schema IN ('public', 'shop') ORDER BY table_name;
\x on
SELECT * FROM information_schema.columns WHERE table_name IN ('orders', 'Lines') ORDER BY table_name, ordinal_position;
\x off
SELECT * FROM information_schema.table_constraints WHERE table_schema = 'shop' AND constraint_name !~ 'not_null' ORDER BY 3;
SELECT replace(check_clause, '"', '') FROM information_schema.check_constraints WHERE constraint_schema = 'shop' ORDER BY 1;
SELECT * FROM information_schema.key_column_usage WHERE table_schema IN ('public', 'shop') ORDER BY 3, 8;
SELECT * FROM information_schema.constraint_column_usage WHERE table_schema IN ('public', 'shop') ORDER BY 7, 4;
SELECT * FROM information_schema.referential_constraints WHERE constraint_schema = 'public';
SELECT * FROM information_schema.sequences ORDER BY 3;
SELECT * FROM information_schema.view_table_usage WHERE view_schema = 'public';
SELECT * FROM information_schema.table_privileges WHERE grantee = 'clerks' ORDER BY privilege_type;
SELECT routine_name, routine_type, data_type, ordinal_position, parameter_name, udt_name FROM
  (SELECT specific_name, routine_name, routine_type, data_type FROM information_schema.routines WHERE routine_schema = 'public') r
  JOIN (SELECT specific_name, ordinal_position, parameter_name, udt_name FROM information_schema.parameters) p USING (specific_name)
ORDER BY 1, 4;

-- A transaction sees its own definitions.
BEGIN;
CREATE TABLE draft (a int);
ALTER TABLE draft ADD COLUMN b text NOT NULL;
DROP VIEW open_orders;
\d draft
\dv
ROLLBACK;
SELECT to_regclass('draft'), to_regclass('open_orders');

-- The standard's views show only what the user has a privilege on.
SET ROLE ann;
SELECT table_name FROM information_schema.tables WHERE table_schema IN ('public', 'shop');
SELECT count(*) FROM information_schema.columns WHERE table_schema IN ('public', 'shop');
\dt
