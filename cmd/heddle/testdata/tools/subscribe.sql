DECLARE c CURSOR FOR SUBSCRIBE t;
FETCH 1 FROM c \gset
\echo :_op :a
INSERT INTO t VALUES (2);
FETCH 1 FROM c \gset
\echo :_op :a
DELETE FROM t WHERE a = 1;
FETCH 1 FROM c \gset
\echo :_op :a
