import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.*;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.UUID;
import org.postgresql.PGConnection;

/** Uses pgjdbc as an application does. The argument is the server's host:port; assertions must be on. */
public class Client {
    static final OffsetDateTime PLACED = OffsetDateTime.parse("2024-01-01T00:00:00Z");
    static final BigDecimal AMOUNT = new BigDecimal("1.50");

    public static void main(String[] args) throws Exception {
        String url = "jdbc:postgresql://" + args[0] + "/app?user=test&targetServerType=primary";
        try (Connection c = DriverManager.getConnection(url);
                Connection rewriting = DriverManager.getConnection(url + "&reWriteBatchedInserts=true")) {
            assert c.isValid(0);
            c.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            assert c.getTransactionIsolation() == Connection.TRANSACTION_READ_COMMITTED;
            assert c.getSchema().equals("public");
            c.createStatement().execute("CREATE TABLE orders (id bigserial PRIMARY KEY, customer varchar(40) NOT NULL,"
                    + " amount numeric(10,2), placed timestamptz, ref uuid UNIQUE, meta jsonb, tags text[])");
            insertBatch(c);
            insertBatch(rewriting);
            readValues(c);
            points(c);
            transactions(c);
            copy(c);
            cancel(c);
        }
    }

    static void insertBatch(Connection c) throws SQLException {
        PreparedStatement insert = c.prepareStatement("INSERT INTO orders (customer, amount, placed, ref, meta, tags)"
                + " VALUES (?, ?, ?, ?, ?::jsonb, ?)");
        for (int i = 0; i < 3; i++) {
            insert.setString(1, "c" + i);
            insert.setBigDecimal(2, AMOUNT);
            insert.setObject(3, PLACED);
            insert.setObject(4, UUID.randomUUID());
            insert.setString(5, "{\"k\":1}");
            insert.setArray(6, c.createArrayOf("text", new String[] {"a", null}));
            insert.addBatch();
        }
        assert insert.executeBatch().length == 3;
    }

    /** From its fifth run on, the statement is named and its results are binary. */
    static void readValues(Connection c) throws SQLException {
        PreparedStatement select = c.prepareStatement("SELECT * FROM orders WHERE id = ?");
        for (long id = 1; id <= 6; id++) {
            select.setLong(1, id);
            ResultSet row = select.executeQuery();
            assert row.next() && row.getObject("id").equals(id) && row.getObject("amount").equals(AMOUNT);
            assert row.getObject("placed", OffsetDateTime.class).isEqual(PLACED) && row.getObject("ref") instanceof UUID;
            assert row.getObject("meta").toString().equals("{\"k\": 1}");
            assert row.getMetaData().getColumnType(6) == java.sql.Types.OTHER;
            assert Arrays.equals((Object[]) row.getArray("tags").getArray(), new String[] {"a", null});
        }
    }

    /** The driver does not know the type, and passes it as text. */
    static void points(Connection c) throws SQLException {
        PreparedStatement select = c.prepareStatement("SELECT p, ARRAY[p] FROM (SELECT ?::geopoint) t (p)");
        for (int i = 1; i <= 6; i++) {
            select.setString(1, "POINT(2 " + i + ")");
            ResultSet row = select.executeQuery();
            assert row.next() && row.getString(1).equals("(" + i + ",2)") && row.getString(2).equals("{\"(" + i + ",2)\"}");
        }
    }

    static void transactions(Connection c) throws SQLException {
        c.setAutoCommit(false);
        Statement s = c.createStatement();
        s.executeUpdate("INSERT INTO orders (customer) VALUES ('g')", Statement.RETURN_GENERATED_KEYS);
        ResultSet keys = s.getGeneratedKeys();
        assert keys.next() && keys.getLong("id") == 7;
        Savepoint savepoint = c.setSavepoint();
        expectError(s, "INSERT INTO orders (customer) VALUES (NULL)", "23502");
        c.rollback(savepoint);
        c.commit();

        c.setReadOnly(true);
        s.setFetchSize(2);
        long count = 0;
        for (ResultSet rows = s.executeQuery("SELECT id FROM orders ORDER BY id"); rows.next(); ) {
            assert rows.getLong(1) == ++count;
        }
        assert count == 7;
        expectError(s, "DELETE FROM orders", "25006");
        c.rollback();
        c.setReadOnly(false);
        c.setAutoCommit(true);
    }

    static void copy(Connection c) throws Exception {
        var copy = c.unwrap(PGConnection.class).getCopyAPI();
        assert copy.copyIn("COPY orders (customer) FROM STDIN", new StringReader("copied\n")) == 1;
        StringWriter out = new StringWriter();
        copy.copyOut("COPY (SELECT customer FROM orders WHERE id > 7) TO STDOUT", out);
        assert out.toString().equals("copied\n");
    }

    static void cancel(Connection c) throws SQLException {
        Statement s = c.createStatement();
        s.execute("DECLARE changes CURSOR FOR SUBSCRIBE orders WITH (snapshot = false)");
        s.setQueryTimeout(1);
        expectError(s, "FETCH ALL changes WITH (timeout = '1 hour')", "57014");
    }

    static void expectError(Statement s, String sql, String code) {
        try {
            s.execute(sql);
            assert false : sql;
        } catch (SQLException e) {
            assert e.getSQLState().equals(code) : e;
        }
    }
}
