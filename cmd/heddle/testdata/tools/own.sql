CREATE STREAM ticks (symbol text, price float8, at timestamptz) WITH (retention = '90 minutes', time = at);
CREATE STREAM dear AS SELECT symbol FROM ticks WHERE price > 5;
CREATE TABLE prices (symbol text, price float8) WITH (ttl = '5 minutes');
CREATE RULE keep AS INSERT INTO prices SELECT symbol, price FROM ticks;
CREATE SUBSCRIPTION audit AS SELECT * FROM prices;
CREATE VARIABLE threshold int DEFAULT 1;
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE starlark AS 'return new';
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE OF price ON prices FOR EACH ROW WHEN (new.price > 0) EXECUTE FUNCTION tidy();
\d+
\d+ ticks
\d+ dear
\d+ prices
\dRs
\df+
\sv dear
\l+
\dn+
\du+
\dA
\dO
\db
\dx
SELECT event_manipulation, action_timing, action_condition, action_statement FROM information_schema.triggers ORDER BY 1;
