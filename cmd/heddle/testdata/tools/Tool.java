import java.sql.*;

/** Uses pgjdbc. The arguments are "reflect" or "subscribe", and a JDBC URL. */
public class Tool {
    public static void main(String[] args) throws SQLException {
        try (Connection c = DriverManager.getConnection(args[1])) {
            if (args[0].equals("reflect")) {
                reflect(c);
            } else {
                subscribe(c);
            }
        }
    }

    /** Prints what the driver learns of schema.sql. */
    static void reflect(Connection c) throws SQLException {
        DatabaseMetaData m = c.getMetaData();
        System.out.println(m.getMaxColumnNameLength() + " " + m.getDefaultTransactionIsolation() + " " + m.getSQLKeywords().contains("ilike"));
        print(m.getSchemas(null, "shop"));
        print(m.getTables(null, "public", "%", null));
        print(m.getColumns(null, "public", "orders", "%"));
        print(m.getColumns(null, "shop", "Lines", "%"));
        print(m.getPrimaryKeys(null, "shop", "Lines"));
        print(m.getBestRowIdentifier(null, "shop", "Lines", 0, true));
        print(m.getIndexInfo(null, "shop", "Lines", false, true), "INDEX_NAME", "NON_UNIQUE", "COLUMN_NAME", "ASC_OR_DESC", "FILTER_CONDITION");
        print(m.getImportedKeys(null, "public", "orders"));
        print(m.getExportedKeys(null, "public", "orders"));
        print(m.getUDTs(null, "shop", "%", new int[] {Types.DISTINCT}));
        print(m.getFunctions(null, "public", "%"), "FUNCTION_NAME", "FUNCTION_TYPE");
        print(m.getProcedures(null, "public", "%"), "PROCEDURE_NAME");
        print(m.getFunctionColumns(null, "public", "scaled", "%"), "COLUMN_NAME", "COLUMN_TYPE", "TYPE_NAME");
        print(m.getProcedureColumns(null, "public", "clear", "%"), "COLUMN_NAME", "COLUMN_TYPE", "TYPE_NAME");
        printWhere(m.getTablePrivileges(null, "public", "orders"), "GRANTEE", "clerks");
        printWhere(m.getColumnPrivileges(null, "public", "orders", "id"), "GRANTEE", "clerks");
        printWhere(m.getTypeInfo(), "TYPE_NAME", "numeric");
        printWhere(m.getCatalogs(), "TABLE_CAT", c.getCatalog());

        ResultSetMetaData result = c.createStatement().executeQuery("SELECT id AS n, o.*, id + 1 FROM orders o").getMetaData();
        for (int i = 1; i <= result.getColumnCount(); i++) {
            System.out.println(result.getTableName(i) + " " + result.getColumnTypeName(i) + " " + result.isNullable(i) + " " + result.isAutoIncrement(i));
        }
    }

    static void print(ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            printRow(rows, columns);
        }
        System.out.println();
    }

    static void printWhere(ResultSet rows, String column, String value) throws SQLException {
        while (rows.next()) {
            if (rows.getString(column).equals(value)) {
                printRow(rows);
            }
        }
    }

    static void printRow(ResultSet row, String... columns) throws SQLException {
        for (int i = 1; i <= (columns.length > 0 ? columns.length : row.getMetaData().getColumnCount()); i++) {
            System.out.print(row.getString(columns.length > 0 ? row.findColumn(columns[i - 1]) : i) + "|");
        }
        System.out.println();
    }

    /** Follows the table t, and prints each change. */
    static void subscribe(Connection c) throws SQLException {
        Statement s = c.createStatement();
        s.execute("DECLARE c CURSOR FOR SUBSCRIBE t");
        s.execute("INSERT INTO t VALUES (2)");
        s.execute("DELETE FROM t WHERE a = 1");
        for (ResultSet changes = s.executeQuery("FETCH ALL FROM c"); changes.next(); ) {
            System.out.println(changes.getString("_op") + " " + changes.getInt("a"));
        }
    }
}
