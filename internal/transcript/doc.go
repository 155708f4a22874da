// Package transcript holds only tests: scripts of statements with their answers, each run on a session, over
// the wire, and on a node of a cluster that is not its owner.
//
// A line that begins with "> " is a statement, continued on lines that begin with two spaces, and the lines
// after it are its answer. "b> " sends it on a second connection. "#" begins a comment, "!disconnect b"
// closes that connection, and "!restart" closes the database and opens it again. Rows are sorted unless their
// order is promised. A _pos shows as "_", and :pos in a statement stands for that of the last commit row.
//
// The scripts in testdata/sql are PostgreSQL's answers, and show an error as its SQLSTATE alone. Write or
// check them against a server of your own, in which they make and drop scratch databases:
//
//	go test ./internal/transcript -postgres postgres://localhost/postgres [-update]
//
// The other scripts are Heddle's own behaviour. -update rewrites their answers, which must then be read.
package transcript
