package pgwire

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

const createTable = "CREATE TABLE t (a int PRIMARY KEY)"

func TestSimpleQuery(t *testing.T) {
	c := startServer(t, Config{}).connect(createTable)
	for _, step := range [][2]string{
		{" ; -- nothing", "EmptyQueryResponse; ready I"},
		{"SELECT 1 AS a, NULL AS b; SELECT", `fields a:23:0 b:25:0; ["1" ""]; SELECT 1; fields; []; SELECT 1; ready I`},
		{"INSERT INTO t VALUES (1); INSERT INTO t VALUES (1); SELECT 1", "INSERT 0 1; ERROR 23505; ready I"},
		{"INSERT INTO t VALUES (2); SELECT 'é' +", "ERROR 42601 at 39; ready I"},
		{"TABLE t; SELECT 'é', b", "fields a:23:0; SELECT 0; ERROR 42703 at 22; ready I"},
		{"BEGIN; SET application_name = 'x'", "BEGIN; SET; application_name=x; ready T"},
		{"SELECT 1 FROM nowhere", "ERROR 42P01 at 15; application_name=; ready E"},
		{"SELECT 1", "ERROR 25P02; ready E"},
		{"COMMIT; COMMIT", "ROLLBACK; WARNING 25P01; COMMIT; ready I"},
		{"DROP TABLE IF EXISTS u", "NOTICE 00000; DROP TABLE; ready I"},
		{"SELECT '\xff'", "ERROR 22021; ready I"},
	} {
		c.send(query(step[0])).expect(step[1])
	}
}

func TestExtendedQuery(t *testing.T) {
	c := startServer(t, Config{}).connect(createTable, "INSERT INTO t VALUES (1), (2), (3)")
	c.send(&pgproto3.Parse{Name: "s", Query: "SELECT a FROM t WHERE a >= $1 ORDER BY a"},
		&pgproto3.Describe{ObjectType: 'S', Name: "s"}, flushMessage).expect("ParseComplete; params [23]; fields a:23:0")

	bind := func(argument string, formats ...int16) *pgproto3.Bind {
		return &pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s", Parameters: [][]byte{[]byte(argument)},
			ParameterFormatCodes: formats, ResultFormatCodes: formats}
	}
	two := &pgproto3.Execute{Portal: "p", MaxRows: 2}
	c.send(bind("1"), two, two, two, syncMessage, two, syncMessage).
		expect(`BindComplete; ["1"]; ["2"]; PortalSuspended; ["3"]; SELECT 1; SELECT 0; ready I; ERROR 34000; ready I`)
	c.send(bind("\x00\x00\x00\x03", 1), &pgproto3.Describe{ObjectType: 'P', Name: "p"}, two, syncMessage).
		expect(`BindComplete; fields a:23:1; ["\x00\x00\x00\x03"]; SELECT 1; ready I`)
	c.send(statement("", &pgproto3.Describe{ObjectType: 'P'}, syncMessage)...).
		expect("ParseComplete; BindComplete; EmptyQueryResponse; NoData; ready I")
	c.send(statement("CREATE TABLE u (a nothing)", syncMessage)...).expect("ParseComplete; BindComplete; ERROR 42704 at 19; ready I")

	// Each of these fails, is reported before any Sync, skips what follows, and undoes the insert before it.
	for _, bad := range []struct {
		message pgproto3.FrontendMessage
		code    string
	}{
		{bind("x"), "22P02"},
		{bind("\x00"), "22021"},
		{bind("1", 2), "22023"},
		{bind("1", 0, 0), "08P01"},
		{&pgproto3.Bind{PreparedStatement: "s"}, "08P01"},
		{&pgproto3.Bind{PreparedStatement: "none"}, "26000"},
		{&pgproto3.Parse{Name: "s"}, "42P05"},
		{&pgproto3.Parse{Query: "SELECT 1; SELECT 2"}, "42601"},
		{&pgproto3.Describe{ObjectType: 'X'}, "08P01"},
	} {
		c.send(statement("INSERT INTO t VALUES (4)", bad.message)...).
			expect("ParseComplete; BindComplete; INSERT 0 1; ERROR " + bad.code)
		c.send(query("SELECT 1"), two, syncMessage).expect("ready I")
	}

	c.send(&pgproto3.Close{ObjectType: 'S', Name: "s"}, &pgproto3.Close{ObjectType: 'P', Name: "none"}, bind("1"), syncMessage).
		expect("CloseComplete; CloseComplete; ERROR 26000; ready I")
	c.write("B\x00\x00\x00\x05x").send(syncMessage).expect("ERROR 08P01; ready I")
}

func TestCopy(t *testing.T) {
	c := startServer(t, Config{}).connect(createTable)
	data := func(text string) *pgproto3.CopyData { return &pgproto3.CopyData{Data: []byte(text)} }
	const copyIn = "COPY t FROM STDIN"

	c.send(query(copyIn)).expect("CopyInResponse")
	c.send(data("1\n2"), data(""), data("0\n\\.\n"), &pgproto3.CopyDone{}).expect("COPY 2; ready I")
	c.send(statement(copyIn, syncMessage)...).expect("ParseComplete; BindComplete; CopyInResponse")
	c.send(data("3"), &pgproto3.CopyDone{}, syncMessage).expect("COPY 1; ready I")
	c.send(query(copyIn), data("4\n"), &pgproto3.CopyFail{Message: "no"}).expect("CopyInResponse; ERROR 57014; ready I")
	c.send(query(copyIn), data("5\nx\n")).expect("CopyInResponse; ERROR 22P02; ready I")
	c.send(data("6\n"), &pgproto3.CopyDone{}, query("COPY (TABLE t ORDER BY a) TO STDOUT (HEADER)")).
		expect(`CopyOutResponse; "a\n"; "1\n"; "3\n"; "20\n"; CopyDone; COPY 3; ready I`)
	c.send(query(copyIn), query("SELECT 1")).expect("CopyInResponse; FATAL 08P01; end")
}

// A client may need the reply to one statement before it frees what the next one waits for.
func TestPipelineDoesNotHoldRepliesBehindAWait(t *testing.T) {
	server := startServer(t, Config{})
	holder, waiter := server.connect(createTable, "BEGIN; INSERT INTO t VALUES (1)"), server.connect()
	waiter.send(slices.Concat(statement("INSERT INTO t VALUES (2)", syncMessage), statement("INSERT INTO t VALUES (1)", syncMessage))...).
		expect("ParseComplete; BindComplete; INSERT 0 1; ready I")
	waiter.send(query("DELETE FROM t")) // read ahead by the watcher
	holder.send(query("ROLLBACK")).expect("ROLLBACK; ready I")
	waiter.expect("ParseComplete; BindComplete; INSERT 0 1; ready I; DELETE 2; ready I")
}
