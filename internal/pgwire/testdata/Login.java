import java.sql.*;

/** Logs in with pgjdbc. The arguments are URLs of servers on which ann's password is "sesame". */
public class Login {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            try (Connection c = DriverManager.getConnection(url, "ann", "sesame")) {
                ResultSet user = c.createStatement().executeQuery("SELECT current_user");
                assert user.next() && user.getString(1).equals("ann");
            }
            for (String user : new String[] {"ann", "nobody"}) {
                try (Connection c = DriverManager.getConnection(url, user, "barley")) {
                    assert false : user + " got in";
                } catch (SQLException e) {
                    assert e.getSQLState().equals("28P01") : e;
                }
            }
        }
    }
}
